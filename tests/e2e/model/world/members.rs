//! Making groups and channels, and changing their members and settings.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Chat, Kind, Outcome, Role, World, chat::Member, names, require, text};

type Users = BTreeSet<String>;

#[derive(Clone, Copy)]
enum Change {
    Added(Role),
    Role(Role),
    Removed,
}

impl World {
    pub(super) fn create(&mut self, user: &str, request: &Value) -> Outcome {
        let key = request["key"].as_str();
        if let Some((first, answer)) = key.and_then(|key| self.people[user].creations.get(key)) {
            return require(first == request, "conflict").map(|()| answer.clone());
        }
        let mut invited = request.get("members").map(names).unwrap_or_default();
        invited.remove(user);
        require(!invited.iter().any(|other| self.has_blocked(other, user)), "forbidden")?;

        let kind = if request["type"] == "group.create" { Kind::Group } else { Kind::Channel };
        let mut chat = Chat::new(format!("<{kind:?} {}>", self.now), kind);
        (chat.title, chat.data) = (request["title"].clone(), request["data"].clone());
        chat.open_history |= request["history"] == "all";
        self.change(&mut chat, Some(user), &only(user), Change::Added(Role::Owner));
        chat.created = self.now;
        self.change(&mut chat, Some(user), &invited, Change::Added(Role::Member));

        let answer = json!({"conversation": chat.name});
        self.chats.insert(chat.name.clone(), chat);
        let creation = key.map(|key| (key.to_owned(), (request.clone(), answer.clone())));
        self.user_state(user).creations.extend(creation);
        Ok(answer)
    }

    pub(super) fn add(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let role = role_in(request);
        require(chat.kind == Kind::Group && may_manage(chat, user, role), "forbidden")?;
        let mut users = names(&request["users"]);
        users.retain(|other| chat.role(other).is_none());
        require(!users.iter().any(|other| self.has_blocked(other, user)), "forbidden")?;
        self.change(chat, Some(user), &users, Change::Added(role));
        Ok(json!({}))
    }

    pub(super) fn remove(&mut self, chat: &mut Chat, user: &str, users: &Users) -> Outcome {
        let may_remove = |other: &String| {
            other == user || may_manage(chat, user, chat.role(other).unwrap_or_default())
        };
        require(chat.kind != Kind::Direct && users.iter().all(may_remove), "forbidden")?;
        require(chat.role(user).is_some(), "forbidden")?;
        let had_owner = has_owner(chat);
        let members = users.iter().filter(|other| chat.role(other).is_some()).cloned().collect();
        self.change(chat, Some(user), &members, Change::Removed);

        let successor = chat
            .members
            .iter()
            .filter(|(name, _)| chat.kind == Kind::Group || chat.is_admin(name))
            .min_by_key(|(_, member)| (member.role != Role::Admin, member.joined));
        if let Some((successor, _)) = successor.filter(|_| had_owner && !has_owner(chat)) {
            let successor = only(successor);
            self.change(chat, None, &successor, Change::Role(Role::Owner));
        }
        Ok(json!({}))
    }

    pub(super) fn set_role(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let (mut users, role) = (names(&request["users"]), role_in(request));
        require(chat.role(user) == Some(Role::Owner), "forbidden")?;
        require(users.iter().all(|other| chat.role(other).is_some()), "not_found")?;
        let stays_owner =
            |(name, member): (_, &Member)| member.role == Role::Owner && !users.contains(name);
        require(role == Role::Owner || chat.members.iter().any(stays_owner), "conflict")?;
        users.retain(|other| chat.role(other) != Some(role));
        self.change(chat, Some(user), &users, Change::Role(role));
        Ok(json!({}))
    }

    pub(super) fn follow(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        require(chat.kind == Kind::Channel, "forbidden")?;
        match (text(&request["type"]), chat.role(user)) {
            ("channel.unfollow", Some(_)) => return self.remove(chat, user, &only(user)),
            ("channel.follow", None) => {
                self.change(chat, Some(user), &only(user), Change::Added(Role::Member))
            }
            _ => {}
        }
        Ok(json!({}))
    }

    fn change(&mut self, chat: &mut Chat, by: Option<&str>, users: &Users, change: Change) {
        if users.is_empty() {
            return;
        }
        // Followers must not learn of one another.
        if chat.kind == Kind::Channel && users.len() > 1 {
            return users.iter().for_each(|user| self.change(chat, by, &only(user), change));
        }
        let (now, last_seq) = (self.tick(), chat.messages.len());
        for user in users {
            match change {
                Change::Added(role) => {
                    let (joined_seq, delivered_seq, read_seq) = (last_seq, last_seq, last_seq);
                    let member = Member {
                        role,
                        joined: now,
                        joined_seq,
                        delivered_seq,
                        read_seq,
                        ..Member::default()
                    };
                    chat.members.insert(user.clone(), member);
                }
                Change::Role(role) => chat.members.get_mut(user).unwrap().role = role,
                Change::Removed => {
                    chat.members.remove(user);
                    chat.departures.push((user.clone(), now));
                }
            }
        }
        chat.was_large |= chat.is_large();
        let (change, role) = match change {
            Change::Added(role) => ("added", Some(role)),
            Change::Role(role) => ("role", Some(role)),
            Change::Removed => ("removed", None),
        };
        let event = json!({
            "type": "membership", "conversation": chat.name, "kind": chat.kind,
            "change": change, "users": users, "role": role, "by": by, "last_seq": last_seq,
        });
        let others = chat.members.keys().filter(|_| chat.kind == Kind::Group);
        for user in BTreeSet::from_iter(others.chain(users)) {
            self.deliver(user, event.clone());
        }
    }

    pub(super) fn update(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        require(chat.is_admin(user), "forbidden")?;
        require(chat.kind == Kind::Group || request["title"] != "", "bad_request")?;
        let title = request.get("title").unwrap_or(&chat.title);
        let title = if title == "" { Value::Null } else { title.clone() };
        let data = request.get("data").unwrap_or(&chat.data).clone();
        if (&title, &data) != (&chat.title, &chat.data) {
            self.tick();
            let event = json!({
                "type": "conversation.updated", "conversation": chat.name,
                "title": title, "data": data, "by": user,
            });
            chat.members.keys().for_each(|member| self.deliver(member, event.clone()));
            (chat.title, chat.data) = (title, data);
        }
        Ok(json!({}))
    }

    pub(super) fn mute(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let (member, muted) =
            (chat.members.get_mut(user).ok_or("forbidden")?, request["muted"] != false);
        if member.muted != muted {
            member.muted = muted;
            self.tick();
            self.deliver(
                user,
                json!({"type": "conversation.muted", "conversation": chat.name, "muted": muted}),
            );
        }
        Ok(json!({}))
    }
}

fn only(user: &str) -> Users {
    [user.to_owned()].into()
}

fn role_in(request: &Value) -> Role {
    match request.get("role").map(text) {
        Some("owner") => Role::Owner,
        Some("admin") => Role::Admin,
        _ => Role::Member,
    }
}

/// Whether `user` may add or remove someone of this role.
fn may_manage(chat: &Chat, user: &str, role: Role) -> bool {
    chat.role(user) >= Some(if role == Role::Member { Role::Admin } else { Role::Owner })
}

fn has_owner(chat: &Chat) -> bool {
    chat.members.values().any(|member| member.role == Role::Owner)
}
