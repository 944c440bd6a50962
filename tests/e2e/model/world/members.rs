//! Making groups and channels, and changing their members and settings.

use std::{collections::BTreeSet, rc::Rc};

use serde_json::{Value, json};

use super::{
    CROWDED, Chat, Kind, LARGE, Outcome, Role, World, at,
    chat::{Member, is_filler},
    id, names, number, require, text, without_nulls,
};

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
        self.check_may_add(user, &invited)?;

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
        let is_any_banned = users.iter().any(|other| chat.is_banned(other));
        self.cover_if(is_any_banned, "add of a banned user");
        require(!is_any_banned, "forbidden")?;
        self.check_may_add(user, &users)?;
        self.change(chat, Some(user), &users, Change::Added(role));
        Ok(json!({}))
    }

    fn check_may_add(&mut self, user: &str, others: &Users) -> Outcome<()> {
        require(!others.iter().any(|other| self.has_blocked(other, user)), "forbidden")?;
        others.iter().try_for_each(|other| self.check_reach(user, other))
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
        let newcomers = if matches!(change, Change::Added(_)) { users.len() } else { 0 };
        // Followers must not learn of one another, and a crowd would hear of little else.
        if chat.kind == Kind::Channel || chat.members.len() + newcomers > CROWDED {
            users.iter().for_each(|user| self.announce(chat, by, &only(user), change, true));
        } else if !users.is_empty() {
            self.announce(chat, by, users, change, false);
        }
        for user in users.iter().filter(|user| newcomers > 0 && chat.is_timed_out(user)) {
            self.covered.push("join under a timeout");
            self.tell_restriction(chat, user, Some("timeout"));
        }
    }

    fn announce(
        &mut self,
        chat: &mut Chat,
        by: Option<&str>,
        users: &Users,
        change: Change,
        is_private: bool,
    ) {
        let (now, last_seq) = (self.tick(), chat.messages.len());
        for user in users {
            self.cover_change(chat, user, change, is_private);
            match change {
                Change::Added(role) => {
                    let (joined_seq, delivered_seq, read_seq) = (last_seq, last_seq, last_seq);
                    let member = Member {
                        role,
                        joined: now,
                        joined_seq,
                        delivered_seq,
                        read_seq,
                        own_read_seq: last_seq,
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
        chat.kept_receipts_private |= chat.keeps_receipts_private();
        chat.crossed = chat.crossed.or((chat.members.len() > LARGE).then_some(now));
        chat.was_crowded |= chat.is_crowded();
        let (change, role) = match change {
            Change::Added(role) => ("added", Some(role)),
            Change::Role(role) => ("role", Some(role)),
            Change::Removed => ("removed", None),
        };
        let mut event = json!({"change": change, "users": users, "role": role, "by": by});
        if !is_private {
            self.record(chat, event.clone());
        }
        (event["type"], event["conversation"]) = (json!("membership"), json!(chat.name));
        (event["kind"], event["last_seq"]) = (json!(chat.kind), json!(last_seq));
        let others = (!is_private).then(|| chat.listeners()).into_iter().flatten();
        for user in BTreeSet::from_iter(others.chain(users.iter().filter(|user| !is_filler(user))))
        {
            self.deliver(user, event.clone());
        }
    }

    fn cover_change(&mut self, chat: &Chat, user: &str, change: Change, is_private: bool) {
        let Some(crossed) = chat.crossed.filter(|_| !is_filler(user)) else { return };
        self.covered.push(match change {
            Change::Added(_) if is_private => "crowd: join",
            Change::Removed if is_private => "crowd: departure",
            Change::Added(_) if chat.was_crowded => "large: join after a crowd",
            Change::Added(_) => "large: join",
            Change::Removed if chat.members[user].joined < crossed => {
                "large: span over the crossing"
            }
            Change::Removed => "large: departure",
            Change::Role(_) => "large: role",
        });
    }

    /// Puts a change of this moment in the history.
    fn record(&self, chat: &mut Chat, mut change: Value) {
        (change["id"], change["at"]) = (id(self.now), at(self.now));
        change["last_seq"] = json!(chat.messages.len());
        chat.changes.push((self.now, Rc::new(without_nulls(change))));
    }

    pub(super) fn update(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        require(chat.is_admin(user), "forbidden")?;
        require(chat.kind == Kind::Group || request["title"] != "", "bad_request")?;
        let slow_mode_ms = request.get("slow_mode_ms").map(number);
        require(chat.kind == Kind::Group || slow_mode_ms.is_none(), "bad_request")?;
        let slow_mode_ms = slow_mode_ms.or(chat.slow_mode_ms).filter(|ms| *ms > 0);
        let title = request.get("title").unwrap_or(&chat.title);
        let title = if title == "" { Value::Null } else { title.clone() };
        let data = request.get("data").unwrap_or(&chat.data).clone();
        if (&title, &data, slow_mode_ms) != (&chat.title, &chat.data, chat.slow_mode_ms) {
            self.tick();
            let event = json!({
                "type": "conversation.updated", "conversation": chat.name,
                "title": title, "data": data, "slow_mode_ms": slow_mode_ms, "by": user,
            });
            chat.listeners().for_each(|member| self.deliver(member, event.clone()));
            if title != chat.title {
                self.record(chat, json!({"change": "renamed", "title": title, "by": user}));
            }
            (chat.title, chat.data, chat.slow_mode_ms) = (title, data, slow_mode_ms);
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

/// Whether `user` may add, remove or restrict someone of this role.
pub(super) fn may_manage(chat: &Chat, user: &str, role: Role) -> bool {
    chat.role(user) >= Some(if role == Role::Member { Role::Admin } else { Role::Owner })
}

fn has_owner(chat: &Chat) -> bool {
    chat.members.values().any(|member| member.role == Role::Owner)
}
