//! A whole agent loop. A script stands in for the model: `cargo run --example agent`.

use serde_json::{Value, json};
use toolpen_runtime::{Answer, Api, Approver, Call, Error, Home, Host, HostBuilder, Question};

/// Prints each question and says yes. A real approver asks a person.
struct ApproveAll;

impl Approver for ApproveAll {
    fn name(&self) -> &str {
        "example"
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        println!("{question}");
        Some(Answer::Once)
    }
}

/// Stands in for `POST /v1/responses` with `input` and `tools`, and gives the response's `output`.
fn model(input: &[Value], _tools: &[Value]) -> Vec<Value> {
    let last = input
        .last()
        .and_then(|item| item["output"].as_str())
        .unwrap_or_default();
    let patch = format!("*** Begin Patch\n*** Add File: PLAN.md\n+{last}\n*** End Patch");

    vec![match input.len() {
        1 => json!({
            "type": "function_call", "call_id": "a", "name": "ticket", "arguments": r#"{"id":7}"#,
        }),
        3 => json!({
            "type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": patch,
        }),
        _ => json!({ "type": "message", "role": "assistant", "content": "It is in PLAN.md." }),
    }]
}

/// Runs the conversation to its end, and returns it.
pub async fn converse(host: HostBuilder) -> Result<Vec<Value>, Error> {
    let schema = json!({ "properties": { "id": { "type": "integer" } }, "required": ["id"] });
    let ticket = json!({
        "name": "ticket", "description": "Gives a ticket's title.", "input_schema": schema,
    });
    let host = host
        .tool(ticket, async |arguments: Value| {
            Ok(format!("#{}: fix the login", arguments["id"]))
        })
        .open()?;
    let session = host.session();
    let tools = session.definitions(Api::OpenAi).await;

    let mut input = vec![json!({ "role": "user", "content": "Put ticket 7 on my list." })];
    loop {
        let output = model(&input, &tools);
        let calls: Vec<_> = output.iter().filter_map(Call::from_model).collect();
        input.extend(output);
        if calls.is_empty() {
            return Ok(input);
        }
        for (call, reply_to) in calls {
            input.push(reply_to.output(&session.call_with(call, &ApproveAll).await?));
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = tempfile::tempdir()?;
    let workspace = tempfile::tempdir()?;
    let host = Host::builder().home(Home::at(&home));

    for item in converse(host.workspace(workspace.path())).await? {
        println!("{item}");
    }
    Ok(())
}
