//! The macro that turns the list in `features/mod.rs` into the `Command` enum and its dispatch.

/// The weight of a command that carries nothing.
pub const BASE_WEIGHT: usize = 128;

macro_rules! commands {
    (
        commands { $($name:ident($type:ty) $(since $since:literal)? $(for $($request:ident),+)?;)* }
        not_stored { $($other:ident),* $(,)? }
    ) => {
        /// Everything that a lane can be asked to do.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub enum Command {
            $($name($type),)*
        }

        $(impl From<$type> for Command {
            fn from(command: $type) -> Self {
                Self::$name(command)
            }
        })*

        const _: () = {
            let versions: &[u8] = &[$(commands!(@since $($since)?)),*];
            let mut at = 1;
            while at < versions.len() {
                assert!(versions[at - 1] <= versions[at], "a new command goes last, with `since`");
                at += 1;
            }
        };

        impl Command {
            #[cfg(test)]
            const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// The version of the messages between nodes that brought this command. It is zero
            /// for a command that every version knows.
            pub fn since(&self) -> u8 {
                match self { $(Self::$name(_) => commands!(@since $($since)?),)* }
            }

            pub fn lane(&self, lanes: Lanes) -> u16 {
                match self { $(Self::$name(command) => command.lane(lanes),)* }
            }

            /// The work that it brings, as the bytes of a body that would cost as much.
            pub fn weight(&self) -> usize {
                BASE_WEIGHT + match self { $(Self::$name(command) => command.weight(),)* }
            }

            /// Whether it is refused as soon as the `storage` quota is used up.
            pub fn adds_content(&self) -> bool {
                match self { $(Self::$name(command) => command.adds_content(),)* }
            }

            pub(crate) fn first_read(&self) -> Option<tidings_schema::row::Key> {
                match self { $(Self::$name(command) => command.first_read(),)* }
            }

            pub(crate) fn most_reach(&self) -> usize {
                match self { $(Self::$name(command) => command.most_reach(),)* }
            }

            /// The conversation that it acts in, if any.
            pub fn target(&self) -> Option<&Target> {
                match self { $(Self::$name(command) => command.target(),)* }
            }

            /// What the before-send hook is asked, if the command shows others new text.
            pub fn question(&self) -> Option<Question<'_>> {
                match self { $(Self::$name(command) => command.question(),)* }
            }

            /// The body that the before-send hook may rewrite.
            pub fn body_mut(&mut self) -> Option<&mut Json> {
                match self { $(Self::$name(command) => command.body_mut(),)* }
            }

            /// Makes the lane refuse the command unless it really is a retry.
            pub fn restrict_to_retry(&mut self) {
                match self { $(Self::$name(command) => command.restrict_to_retry(),)* }
            }

            pub(crate) fn least_headroom(&self, actor: &Actor) -> Headroom {
                match self { $(Self::$name(command) => command.least_headroom(actor),)* }
            }

            pub(crate) fn is_idempotent(&self) -> bool {
                match self { $(Self::$name(command) => command.is_idempotent(),)* }
            }

            pub(crate) fn prepare(&self, loader: &mut Loader, actor: &Actor) -> Prepared<'_> {
                match self {
                    $(Self::$name(command) => Prepared::$name(command, command.reads(loader, actor)),)*
                }
            }
        }

        /// A command with the handles for its reads.
        pub(crate) enum Prepared<'a> {
            $($name(&'a $type, <$type as Rule>::Reads),)*
        }

        impl Prepared<'_> {
            pub(crate) fn decide(self, draft: &mut Draft, actor: &Actor) -> Decision {
                match self { $(Self::$name(command, reads) => command.decide(reads, draft, actor),)* }
            }
        }

        /// Turns a request into its command, or hands it back if it stores nothing.
        pub fn plan(requester: &Requester, request: Request) -> Result<Plan, Error> {
            Ok(match request {
                $($($(Request::$request(request) => Plan::Commit(
                    <tidings_protocol::request::$request as StoredRequest>::ACTION,
                    Command::$name(request.plan(requester)?),
                ),)+)?)*
                other @ ($(Request::$other(_))|*) => Plan::Other(other),
            })
        }
    };
    (@since) => { 0 };
    (@since $since:literal) => { $since };
}

pub(crate) use commands;
