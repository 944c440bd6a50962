//! A feed of many channels whose posts are mixed at random.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use rand::{SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use tidings_protocol::{
    answer::{self, Sent},
    request::{ChannelCreate, ChannelFollow, FeedList, MessageDelete},
};

use super::list::List;
use crate::{
    payload::{Bodies, USUAL_BODY_BYTES},
    requester::{Requester, send},
    server::Server,
    wire::User,
};

const AUTHOR: User = User(1);
/// One post in so many is deleted.
const DELETED_EVERY: u64 = 20;

pub struct Feed {
    bodies: Bodies,
    /// The posts that are not deleted, newest first, each with the number of its body.
    posts: Vec<(u64, Sent)>,
}

impl Feed {
    pub async fn fill(server: &Server, follows: u32, posts_each: u32) -> Result<Self> {
        let bodies = Bodies::new(USUAL_BODY_BYTES);
        let mut author = Requester::connect(server, AUTHOR).await?;
        let creations = (0..follows).map(|n| Ok(ChannelCreate::new(format!("Channel {n}"))));
        let channels = author.call_all(creations).await?;
        let follow = |channel: &answer::Created| Ok(ChannelFollow::new(channel.conversation));
        Requester::connect(server, Self::READER)
            .await?
            .call_all(channels.iter().map(follow))
            .await?;

        let mut random = SmallRng::seed_from_u64(0);
        let sends = (0..u64::from(follows * posts_each)).map(|number| {
            send(&bodies, number, channels.choose(&mut random).context("no channel")?.conversation)
        });
        let (deleted, mut posts): (Vec<_>, Vec<_>) = (0..)
            .zip(author.call_all(sends).await?)
            .partition(|(number, _)| number % DELETED_EVERY == 1);
        let deletions = deleted.iter().map(|(_, Sent { conversation, seq, .. })| {
            Ok(MessageDelete { conversation: Some(*conversation), ..MessageDelete::new(*seq) })
        });
        author.call_all(deletions).await?;
        posts.sort_unstable_by_key(|(_, sent)| Reverse(sent.id));
        Ok(Self { bodies, posts })
    }
}

impl List for Feed {
    type Call = FeedList;
    const NAME: &str = "feed";
    const READER: User = User(0);

    fn len(&self) -> usize {
        self.posts.len()
    }

    fn request(page_token: Option<String>) -> FeedList {
        FeedList { page_token, ..FeedList::new() }
    }

    fn check(&self, page: answer::Feed, seen: &mut Vec<usize>) -> Result<Option<String>> {
        for post in &page.messages {
            let place = seen.len();
            let (number, sent) = self.posts.get(place).context("the feed has too many posts")?;
            ensure!(
                (post.id, post.conversation, post.seq) == (sent.id, sent.conversation, sent.seq)
                    && self.bodies.is_in(*number, post),
                "place {place} of the feed has {post:?}, not {sent:?} with its body"
            );
            seen.push(place);
        }
        Ok(page.next_page_token)
    }
}
