//! What may become of an event between its moment and its arrival.

use serde_json::{Value, json};

use super::{Chat, Kind, Moment, number, without_nulls};

impl Chat {
    /// Every form in which an event of `moment` may reach `user`, if the server wrote it no
    /// earlier than `since`. None has a body that was deleted by then.
    pub fn allowed_forms(
        &self,
        event: &Value,
        moment: Moment,
        user: &str,
        since: Moment,
    ) -> Vec<Value> {
        if event["type"] != "message" && event["type"] != "message.edited" {
            return vec![event.clone()];
        }
        let message = &self.messages[number(&event["seq"]) - 1];
        let (left, oldest) = (self.access_ends(user, moment), message.rev_at(since.max(moment)));
        let with_body = message.rev_at(since.clamp(moment, left))..=message.rev_at(left);
        let mut forms = Vec::new();
        for (rev, version) in message.versions.iter().enumerate() {
            let is_allowed = match version.body {
                Some(_) => with_body.contains(&rev) && message.versions[oldest].body.is_some(),
                None => rev >= oldest,
            };
            if !is_allowed {
                continue;
            }
            if event["type"] == "message.edited" {
                let mut form = event.clone();
                (form["body"], form["mentions"]) = (json!(version.body), version.mentions.clone());
                form["deleted"] = json!(version.body.is_none().then_some(true));
                form["stopped"] = json!(version.stopped());
                forms.push(form);
                continue;
            }
            let mut form = self.show_rev(message, rev, user);
            form["type"] = json!("message");
            if form["streaming"] == true {
                // Deltas bring whatever text the event lacks.
                for (_, text) in message.texts.iter().filter(|(appended, _)| *appended <= left) {
                    form["body"]["text"] = json!(text);
                    forms.push(form.clone());
                }
                continue;
            }
            // A replay does not tell a former member of the replies to a tombstone.
            forms.extend((version.moment <= left || since < left).then(|| form.clone()));
            if version.moment > left {
                form["thread"].take();
                forms.push(form);
            }
        }
        forms.into_iter().map(without_nulls).collect()
    }

    /// Whether the event is an edit, and the user can be shown a later one of the same message.
    /// `later` has their events after it, which go on if they have joined again.
    pub fn is_superseded(
        &self,
        event: &Value,
        moment: Moment,
        user: &str,
        later: &[(Moment, Value)],
    ) -> bool {
        let is_edit = |one: &Value| {
            one["type"] == "message.edited"
                && one["ends_stream"] != true
                && one["seq"] == event["seq"]
        };
        if !is_edit(event) {
            return false;
        }
        let left = self.access_ends(user, moment);
        let mut versions = self.messages[number(&event["seq"]) - 1].versions.iter();
        versions.any(|version| version.edited > Some(moment) && version.moment <= left)
            || later.iter().any(|(_, one)| is_edit(one))
    }

    /// The moment at which a user who was a member at `moment` next left.
    pub fn next_departure(&self, user: &str, moment: Moment) -> Option<Moment> {
        let departure = self.departures.iter().find(|(who, left)| who == user && *left > moment);
        departure.map(|(_, left)| *left)
    }

    /// Leaving a channel ends nothing, since anybody may read it.
    fn access_ends(&self, user: &str, moment: Moment) -> Moment {
        let left = self.next_departure(user, moment);
        left.filter(|_| self.kind == Kind::Group).unwrap_or(Moment::MAX)
    }
}
