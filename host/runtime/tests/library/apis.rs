//! The shapes in `apis.json`, which `tests/clients/test_exports.py` checks against the official
//! packages' types.

use serde_json::{Value, json};
use toolpen_runtime::{Api, Call, NativeReply, Part};

use crate::builder;

#[tokio::test]
async fn definitions_and_outputs_have_the_recorded_shapes() {
    let recorded: Value = serde_json::from_str(include_str!("apis.json")).unwrap();
    let (mut host, _root) = builder();
    for manifest in recorded["manifests"].as_array().unwrap() {
        host = host.tool(manifest.clone(), async |arguments: Value| {
            let Some(media_type) = arguments["as"].as_str() else {
                return Ok(NativeReply::Json(arguments));
            };
            Ok(vec![
                Part::Text(String::new()),
                Part::Media {
                    media_type: media_type.into(),
                    data: vec![1, 2, 3],
                },
            ]
            .into())
        });
    }
    let session = host.open().unwrap().session();

    for (api, key) in [(Api::OpenAi, "openai"), (Api::Anthropic, "anthropic")] {
        let tools = recorded[key]["tools"].as_array().unwrap();
        let definitions = session.definitions(api).await;
        assert_eq!(&definitions[definitions.len() - tools.len()..], tools);
        for exchange in recorded[key]["exchanges"].as_array().unwrap() {
            let (call, reply_to) = Call::from_model(&exchange["call"]).unwrap();
            assert_eq!(
                reply_to.output(&session.call(call).await.unwrap()),
                exchange["output"]
            );
        }
    }
}

#[test]
fn other_items_are_not_calls() {
    for item in [
        json!(null),
        json!({ "type": "reasoning", "id": "r" }),
        json!({ "type": "tool_use", "name": "t" }),
    ] {
        assert!(Call::from_model(&item).is_none(), "{item}");
    }
}
