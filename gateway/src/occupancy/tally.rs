//! Who is online in one conversation at one moment, and what each viewer is shown of it.

use std::{collections::HashMap, sync::Arc};

use tidings_protocol::{UserId, limits::OCCUPANTS_NAMED};
use tidings_schema::Privacy;

pub type Online = Vec<(UserId, Arc<Privacy>)>;

/// Most viewers see the same, so that is worked out once.
#[derive(Default)]
pub struct Tally {
    /// Sorted by user.
    online: Online,
    /// What a viewer sees whom nobody has blocked or singled out.
    usual_count: u64,
    usual_names: Vec<UserId>,
    /// For every other viewer, how their count differs.
    differences: HashMap<UserId, i64>,
}

impl Tally {
    pub fn new(online: Online) -> Self {
        let (mut usual, mut differences) = (Vec::new(), HashMap::<UserId, i64>::new());
        for (user, privacy) in &online {
            let (viewers, difference) = match &**privacy {
                Privacy::AllBut(blocked) => {
                    usual.push(user);
                    (blocked, -1)
                }
                Privacy::Only(contacts) => (contacts, 1),
            };
            viewers
                .iter()
                .for_each(|viewer| *differences.entry(viewer.clone()).or_default() += difference);
        }
        let usual_names = usual.iter().copied().take(OCCUPANTS_NAMED).cloned().collect();
        Self { usual_count: usual.len() as u64, usual_names, differences, online }
    }

    pub fn is_of(&self, online: &Online) -> bool {
        self.online == *online
    }

    /// With no viewer, nobody is hidden.
    pub fn count(&self, viewer: Option<&UserId>) -> u64 {
        let Some(viewer) = viewer else { return self.online.len() as u64 };
        self.usual_count.saturating_add_signed(self.differences.get(viewer).copied().unwrap_or(0))
    }

    pub fn first_names(&self, viewer: &UserId) -> Vec<UserId> {
        match self.differences.contains_key(viewer) {
            true => self.names(Some(viewer), None, OCCUPANTS_NAMED),
            false => self.usual_names.clone(),
        }
    }

    /// Somebody who hides is left out for themselves too, so that they can see that they are.
    pub fn names(
        &self,
        viewer: Option<&UserId>,
        after: Option<&UserId>,
        limit: usize,
    ) -> Vec<UserId> {
        let is_shown = |privacy: &Privacy| match (viewer, privacy) {
            (None, _) => true,
            (Some(viewer), Privacy::AllBut(blocked)) => !blocked.contains(viewer),
            (Some(viewer), Privacy::Only(contacts)) => contacts.contains(viewer),
        };
        let rest = &self.online[self.online.partition_point(|(user, _)| Some(user) <= after)..];
        rest.iter()
            .filter(|(_, privacy)| is_shown(privacy))
            .take(limit)
            .map(|(user, _)| user.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_viewer_counts_exactly_those_whom_they_are_shown() {
        let name = |text: &str| text.parse::<UserId>().unwrap();
        let set = |names: &[&str]| names.iter().map(|one| name(one)).collect();
        let tally = Tally::new(vec![
            (name("ann"), Arc::new(Privacy::AllBut(set(&[])))),
            (name("bob"), Arc::new(Privacy::AllBut(set(&["cy", "dee"])))),
            (name("cy"), Arc::new(Privacy::Only(set(&["ann", "dee"])))),
            (name("dee"), Arc::new(Privacy::Only(set(&[])))),
        ]);
        for (viewer, shown) in [
            ("ann", &["ann", "bob", "cy"][..]),
            ("cy", &["ann"]),
            ("dee", &["ann", "cy"]),
            ("eve", &["ann", "bob"]),
        ] {
            assert_eq!(
                tally.first_names(&name(viewer)),
                shown.iter().map(|one| name(one)).collect::<Vec<_>>()
            );
            assert_eq!(tally.count(Some(&name(viewer))), shown.len() as u64, "{viewer}");
        }
        assert_eq!(
            (tally.count(None), tally.names(None, Some(&name("bob")), 1)),
            (4, vec![name("cy")])
        );
    }
}
