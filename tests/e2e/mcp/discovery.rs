//! How a client finds tools: toolsets, search, pages and changes to the list.

use serde_json::{Value, json};

use crate::support::agent::{Agent, ERAS, Era, LIST_CHANGED};
use crate::support::{ECHO, PROBE, Pen, WORDCOUNT, eventually, text};

fn name(tool: &Value) -> String {
    tool["name"].as_str().unwrap().to_owned()
}

impl Agent {
    fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(name).collect()
    }

    fn names_after_a_change(&mut self) -> Vec<String> {
        self.client
            .receive(|message| message["method"] == LIST_CHANGED);
        self.names()
    }

    fn search(&mut self, arguments: Value) -> Vec<String> {
        let result = self.call("tool_search", arguments)["result"].take();
        assert_eq!(result["isError"], false, "{result}");
        text(&result)
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .map(|tool| name(&tool))
            .collect()
    }

    fn call_indirectly(&mut self, tool: &str, arguments: Value) -> Value {
        self.call("tool_call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    fn listen(&mut self) {
        if self.era == Era::Stateless {
            self.send(
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            );
            self.client
                .receive(|message| message["method"] == "notifications/subscriptions/acknowledged");
        }
    }
}

#[test]
fn nothing_outside_a_toolset_is_listed_found_suggested_or_run() {
    let pen = Pen::with(ECHO);
    pen.config("toolsets.review = ['read_file', 'gr*']");
    for era in ERAS {
        let mut everything = Agent::start(&pen, era, &[]);
        assert!(
            everything
                .call("ecko", json!({}))
                .to_string()
                .contains("echo")
        );
        assert_eq!(everything.search(json!({"query": "echo"})), ["echo"]);

        let mut agent = Agent::start(&pen, era, &["--toolset", "review"]);
        let mut names = agent.names();
        names.sort();
        assert_eq!(names, ["grep", "read_file"]);
        assert_eq!(
            agent.call("grep", json!({"pattern": "x"}))["result"]["isError"],
            false
        );
        assert_eq!(
            agent.call("echo", json!({"text": "hi"}))["error"]["code"],
            -32602
        );
        assert_eq!(
            agent.call_indirectly("echo", json!({"text": "hi"}))["isError"],
            true
        );
        assert!(agent.search(json!({"query": "echo"})).is_empty());
        assert!(!agent.call("ecko", json!({})).to_string().contains("echo"));
        assert!(
            !agent
                .call_indirectly("ecko", json!({}))
                .to_string()
                .contains("echo")
        );
    }
    pen.run(&["serve", "--toolset", "reveiw"])
        .fails(2, "reveiw");
}

#[test]
fn search_puts_the_best_match_first() {
    let pen = Pen::with(WORDCOUNT);
    for era in ERAS {
        let mut agent = Agent::start(&pen, era, &["--search"]);
        for (query, best) in [
            ("counting words", "wordcount"),
            ("delete a file", "delete_file"),
            ("fetch a web page", "web_fetch"),
        ] {
            assert_eq!(agent.search(json!({"query": query}))[0], best);
        }
        assert_eq!(
            agent.search(json!({"query": "file", "limit": "2"})).len(),
            2
        );
        assert_eq!(
            agent.search(json!({"query": "\"wordcount* NEAR( ^:"}))[0],
            "wordcount"
        );
        assert!(agent.search(json!({"query": "?!"})).is_empty());
        assert_eq!(
            agent.call("tool_search", json!({"words": "file"}))["result"]["isError"],
            true
        );
    }
}

#[test]
fn with_search_the_list_never_changes_and_plugins_are_reached_through_the_pair() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &["--search", "--no-elicitation"]);
        agent.listen();
        let names = agent.names();
        assert!(
            ["read_file", "tool_search", "tool_call"]
                .iter()
                .all(|tool| names.iter().any(|name| name == tool))
        );
        pen.install(WORDCOUNT, "wordcount.wasm");
        eventually(|| agent.search(json!({"query": "wordcount"})).pop());
        assert_eq!(agent.names(), names);

        pen.write("a.txt", "one two");
        assert!(
            text(&agent.call_indirectly("wordcount", json!({"path": "a.txt"})))
                .contains("toolpen approve")
        );
        pen.run(&["approve", &pen.question()]).ok();
        assert_eq!(
            agent.call_indirectly("wordcount", json!({"path": "a.txt"}))["structuredContent"]["words"],
            2
        );

        let id = agent.send("tools/list", json!({}));
        assert_eq!(
            agent
                .client
                .receive(|message| message["method"] == LIST_CHANGED || message["id"] == id)["id"],
            id
        );
    }
}

#[test]
fn a_deferred_tool_is_reached_through_the_pair() {
    let pen = Pen::with(PROBE);
    for era in ERAS {
        let mut agent = Agent::start(&pen, era, &[]);
        let names = agent.names();
        assert!(
            names.contains(&"tool_search".into()) && !names.contains(&"probe_deferred".into()),
            "{names:?}"
        );
        assert_eq!(
            agent.search(json!({"query": "deferred"}))[0],
            "probe_deferred"
        );
        assert_eq!(
            agent.call_indirectly("probe_deferred", json!({}))["isError"],
            false
        );
    }
}

#[test]
fn a_long_list_comes_in_pages_with_each_tool_once() {
    let pen = Pen::new();
    (0..20).for_each(|number| drop(pen.install(PROBE, &format!("p{number}.wasm"))));
    for era in ERAS {
        let mut agent = Agent::start(&pen, era, &[]);
        let first = agent.request("tools/list", json!({}))["result"].take();
        assert!(first["nextCursor"].is_string());
        let second =
            agent.request("tools/list", json!({"cursor": first["nextCursor"]}))["result"].take();
        assert_eq!(second.get("nextCursor"), None);

        let tools = [&first, &second]
            .into_iter()
            .flat_map(|page| page["tools"].as_array().unwrap());
        let mut names: Vec<_> = tools.map(name).collect();
        names.sort();
        assert!(names.is_sorted_by(|earlier, later| earlier < later));
        let count = |prefix: &str| names.iter().filter(|name| name.starts_with(prefix)).count();
        assert!((1..20).all(|number| count(&format!("p{number}_")) == count("p0_")));
        assert_eq!(
            agent.request("tools/list", json!({"cursor": "nonsense"}))["error"]["code"],
            -32602
        );
    }
}

#[test]
fn a_client_hears_when_the_list_changes() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &[]);
        agent.listen();
        let before = agent.names();
        let plugin = pen.install(ECHO, "echo.wasm");
        while !agent.names_after_a_change().contains(&"echo".into()) {}
        std::fs::remove_file(plugin).unwrap();
        while agent.names_after_a_change() != before {}
    }
}
