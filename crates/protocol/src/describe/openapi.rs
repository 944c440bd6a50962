//! The OpenAPI document of the admin listener.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    Error, Name, admin, backend,
    request::{Scope, Signature},
    webhook::{
        self, Envelope, Happened, PresenceChanged, Proposal, TextProposal, Undelivered, Verdict,
    },
};

const FAILURES: [(&str, &str); 8] = [
    ("400", "`bad_request`: `field` names what is wrong"),
    ("401", "`unauthorized`: the API key is missing or wrong"),
    ("403", "`forbidden`"),
    ("404", "`not_found`"),
    ("409", "`conflict` or `limit_reached`"),
    ("413", "`too_large`"),
    ("429", "`rate_limited`: the actor's quota is used up"),
    ("503", "`unavailable`: the outcome is unknown, so retry with the same `key`"),
];

pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut types = Types(settings.into_generator());
    let mut paths: Map<_, _> = backend::signatures()
        .filter(|signature| signature.scope != Scope::Connection)
        .map(|signature| (format!("/v1/api/{}", signature.r#type), types.request(signature)))
        .collect();
    paths.extend(types.admin_paths());
    let webhooks = types.webhooks();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Tidings backend API", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"apiKey": []}],
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
            "schemas": types.0.take_definitions(true),
        },
    })
}

fn content(schema: &Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}

struct Types(SchemaGenerator);

impl Types {
    fn of<T: JsonSchema>(&mut self) -> Schema {
        self.0.subschema_for::<T>()
    }

    fn request(&mut self, signature: &Signature) -> Value {
        let mut fields = (signature.request)(&mut self.0).to_value();
        fields["additionalProperties"] = false.into();
        if signature.scope != Scope::System {
            fields["properties"]["actor"] = self.of::<Name>().into();
        }
        if signature.scope == Scope::User {
            let others = fields["required"].as_array().cloned().unwrap_or_default();
            fields["required"] = others.into_iter().chain(["actor".into()]).collect();
        }
        let summary = fields["description"].as_str().unwrap_or_default().to_owned();
        let answer = (signature.answer)(&mut self.0);
        let body = Schema::try_from(fields).ok();
        json!({"post": self.operation(signature.r#type, &summary, body, answer)})
    }

    fn operation(
        &mut self,
        id: &str,
        summary: &str,
        body: Option<Schema>,
        answer: Schema,
    ) -> Value {
        let error = content(&self.of::<Error>());
        let mut responses: Map<_, _> = (FAILURES.iter())
            .map(|(status, text)| {
                ((*status).into(), json!({"description": text, "content": error}))
            })
            .collect();
        responses.insert("200".into(), json!({"description": "Done", "content": content(&answer)}));
        let mut operation = json!({"operationId": id, "summary": summary, "responses": responses});
        if let Some(body) = body {
            operation["requestBody"] = json!({"required": true, "content": content(&body)});
        }
        operation
    }

    fn admin_paths(&mut self) -> Vec<(String, Value)> {
        use admin::*;
        let mut backup = self.operation("backup", "Streams a backup.", None, true.into());
        backup["responses"]["200"]["content"] = json!({"application/octet-stream": {}});
        backup["parameters"] = json!([{
            "name": "files", "in": "query", "schema": {"type": "boolean", "default": true},
            "description": "With `false`, it leaves out the bytes of files.",
        }]);
        let routes = [
            self.get::<Health>("health", "Shows the nodes, and any problems."),
            self.get::<Webhooks>("webhooks", "Shows the webhook backlog."),
            self.post::<TopGet, Top>("top", "Shows who sends most, and who is throttled."),
            self.post::<UserShow, UserReport>("user", "Shows a user's connections and devices."),
            self.post::<TraceGet, Trace>("trace", "Shows where a message went."),
            self.post::<UserShow, PushTest>(
                "push.test",
                "Sends a test notification to each of a user's devices.",
            ),
            self.post::<Drain, Draining>("drain", "Takes a node out of service."),
            self.post::<QuotaGet, Quotas>("quota.get", "Shows what applies to a user."),
            self.post::<QuotaSet, Quotas>("quota.set", "Stores a quota."),
            self.post::<QuotaUnset, Quotas>("quota.unset", "Removes a stored quota."),
            self.post::<QuotaAssign, Quotas>("quota.assign", "Puts a user in a tier, or in none."),
            self.post::<Map<String, Value>, QuotaList>("quota.list", "Lists all quotas."),
            ("backup", json!({"get": backup})),
        ];
        routes.into_iter().map(|(id, path)| (format!("/v1/admin/{id}"), path)).collect()
    }

    fn get<'a, A: JsonSchema>(&mut self, id: &'a str, summary: &str) -> (&'a str, Value) {
        let answer = self.of::<A>();
        (id, json!({"get": self.operation(id, summary, None, answer)}))
    }

    fn post<'a, B: JsonSchema, A: JsonSchema>(
        &mut self,
        id: &'a str,
        summary: &str,
    ) -> (&'a str, Value) {
        let (body, answer) = (self.of::<B>(), self.of::<A>());
        (id, json!({"post": self.operation(id, summary, Some(body), answer)}))
    }

    fn webhooks(&mut self) -> Map<String, Value> {
        let verdict =
            json!({"description": "The verdict", "content": content(&self.of::<Verdict>())});
        let types = webhook::DEFAULT_TYPES
            .into_iter()
            .chain(webhook::OPT_IN_TYPES)
            .chain(webhook::HOOK_TYPES);
        let calls = types.map(|r#type| {
            let taken = json!({"description": "Any 2xx takes it; anything else is retried"});
            let (body, answer) = match r#type {
                webhook::PRESENCE => (self.of::<Envelope<PresenceChanged>>(), taken),
                webhook::REPORT => (self.of::<Envelope<webhook::ReportMade>>(), taken),
                webhook::UNDELIVERED | webhook::UNREAD => {
                    (self.of::<Envelope<Undelivered>>(), taken)
                }
                webhook::BEFORE_SEND | webhook::BEFORE_EDIT => {
                    (self.of::<Envelope<Proposal>>(), verdict.clone())
                }
                webhook::BEFORE_ATTACH => {
                    (self.of::<Envelope<webhook::FileProposal>>(), verdict.clone())
                }
                webhook::BEFORE_PROFILE => {
                    (self.of::<Envelope<webhook::ProfileProposal>>(), verdict.clone())
                }
                _ if webhook::HOOK_TYPES.contains(&r#type) => {
                    (self.of::<Envelope<TextProposal>>(), verdict.clone())
                }
                _ => (self.of::<Envelope<Happened>>(), taken),
            };
            let post = json!({
                "security": [],
                "requestBody": {"required": true, "content": content(&body)},
                "responses": {"2XX": answer},
            });
            (r#type.to_owned(), json!({"post": post}))
        });
        calls.collect()
    }
}
