//! Schemas built to be slow or vast. Only an SDK plugin writes its own.

use std::fs;

use serde_json::{Value, json};
use wasm_encoder::{ComponentSection, CustomSection};

use super::harness::Expect::{Done, Fails};
use super::harness::{Harness, pen};
use crate::support::{Pen, eventually};

/// Gives the probe another manifest. The last stamp in a file is the one that counts.
fn restamped(config: &str, tools: Vec<Value>) -> Pen {
    let pen = pen(config);
    let path = pen.home.join("plugins/probe.wasm");
    let (mut wasm, manifest) = (
        fs::read(&path).unwrap(),
        json!({"format": 1, "version": "0", "tools": tools}),
    );
    let data = manifest.to_string().into_bytes().into();
    CustomSection {
        name: "toolpen-manifest".into(),
        data,
    }
    .append_to_component(&mut wasm);
    fs::write(path, wasm).unwrap();
    pen
}

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "description": "Slow.", "input_schema": {"properties": properties}})
}

fn slow_probe(config: &str) -> Harness {
    let slow_to_match = json!({"pattern": "a[ab]{15000}[^ab]"});
    let slow_to_compile: Vec<_> = (0..1000)
        .map(|n| json!({"pattern": format!(r"(\p{{L}}|{n}){{100}}")}))
        .collect();
    let wide: Vec<_> = (0..1000)
        .map(|n| json!({"minLength": 2, "maxLength": n + 2}))
        .collect();
    let mut replying = tool("json", json!({"item": {}, "times": {}}));
    replying["output_schema"] = json!({"items": slow_to_match});
    let tools = vec![
        tool("count", json!({"text": slow_to_match})),
        tool("fail", json!({"message": {"allOf": slow_to_compile}})),
        tool(
            "shapes",
            json!({"tags": {"items": {"allOf": wide}}, "limit": {"type": "integer"}}),
        ),
        replying,
    ];
    Harness::new(restamped(config, tools))
}

/// With no period, so that no automaton can settle.
fn slow_text() -> String {
    (0..1_u64 << 20)
        .map(|n| {
            if (n * n).count_ones() % 2 == 0 {
                "aab"
            } else {
                "abab"
            }
        })
        .collect()
}

#[test]
fn a_slow_check_runs_under_the_limits_of_its_call() {
    let mut harness = slow_probe(
        "limits.memory = '64MiB'
         tools = { probe_count.timeout = '300ms', probe_json.timeout = '2s' }",
    );
    harness.expect(
        "probe_count",
        json!({"text": slow_text()}),
        Fails("timed out after 300ms"),
    );
    harness.expect(
        "probe_json",
        json!({"item": json!(slow_text()).to_string(), "times": 1}),
        Fails("timed out after 2s"),
    );
    harness.expect(
        "probe_fail",
        json!({"message": "x"}),
        Fails("checking its schema passed the limit"),
    );
    harness.expect(
        "probe_shapes",
        json!({"tags": vec!["a"; 3000]}),
        Fails("checking its schema passed the limit"),
    );

    harness.expect(
        "probe_shapes",
        json!({"tags": vec!["ab"; 5000], "limit": "7"}),
        Done(r#""limit":7"#),
    );
    harness.expect(
        "probe_shapes",
        json!({"tags": vec!["ab"; 5000], "limit": "x"}),
        Fails("`limit`: expected integer"),
    );
    harness.expect(
        "probe_json",
        json!({"item": json!("c".repeat(1000)).to_string(), "times": 1}),
        Fails("output schema"),
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_slow_check_holds_up_nothing_and_dies_with_the_host() {
    let mut harness = slow_probe("limits.timeout = '1h'");
    harness.expect("preview1", json!({"args": ["say", "alive"]}), Done("alive"));
    harness
        .client
        .send_call("probe_count", json!({"text": slow_text()}));
    let parent = format!("PPid:\t{}\n", harness.client.server.id());
    let is_checking = |process: &std::path::PathBuf| {
        let file = |name| fs::read_to_string(process.join(name)).unwrap_or_default();
        file("cmdline").contains("check-arguments") && file("status").contains(&parent)
    };
    let child = eventually(|| {
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .find(is_checking)
    });
    harness.expect("preview1", json!({"args": ["say", "alive"]}), Done("alive"));
    // Once it has all its input, nothing but the watch on its parent would end it.
    let resident = || {
        fs::read_to_string(child.join("statm"))
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .parse::<u64>()
    };
    eventually(|| (resident().unwrap() > 3000).then_some(()));

    harness.client.server.kill().unwrap();
    eventually(|| {
        fs::read(child.join("cmdline"))
            .unwrap_or_default()
            .is_empty()
            .then_some(())
    });
}

#[test]
fn many_schemas_that_each_fit_cannot_swell_together() {
    let twice = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/properties/a/$defs/{}", n + 1)}); 2]});
    let leaf = json!({"description": "x".repeat(400)});
    let definitions: Value = (0..8)
        .map(twice)
        .chain([leaf])
        .enumerate()
        .map(|(n, it)| (n.to_string(), it))
        .collect();
    let swelling = json!({"a": {"$ref": "#/properties/a/$defs/0", "$defs": definitions}});
    let of = |count| {
        restamped(
            "",
            (0..count)
                .map(|n| tool(&format!("t{n}"), swelling.clone()))
                .collect(),
        )
    };
    assert!(of(2).run(&["list"]).ok().contains("probe_t1"));
    of(1000)
        .run(&["list"])
        .fails(0, "its schemas are too large");
}
