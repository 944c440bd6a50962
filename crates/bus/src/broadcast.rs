//! Publish and subscribe, within this process and between nodes.

use std::{any::Any, collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{
    Bus, Topic,
    encoding::{decode_or_log, encode},
};

type Subscribers<T> = Arc<Mutex<Vec<mpsc::Sender<Arc<T>>>>>;

pub(crate) type Topics = Mutex<HashMap<&'static str, Box<dyn Any + Send + Sync>>>;

impl Bus {
    /// Subscribers in this process apply backpressure. Those on other nodes may miss the message.
    pub async fn publish<T: Topic>(&self, message: T) {
        if let Some(network) = self.network() {
            network.publish(T::NAME, encode(&message));
        }
        let message = Arc::new(message);
        for subscriber in self.subscribers::<T>().map(|all| all.lock().clone()).unwrap_or_default()
        {
            drop(subscriber.send(message.clone()).await);
        }
    }

    pub fn subscribe<T: Topic>(&self) -> mpsc::Receiver<Arc<T>> {
        self.0.topics.lock().entry(T::NAME).or_insert_with(|| Box::new(self.listen::<T>()));
        let (subscriber, messages) = mpsc::channel(T::BACKLOG);
        if let Some(subscribers) = self.subscribers::<T>() {
            let mut subscribers = subscribers.lock();
            subscribers.retain(|subscriber| !subscriber.is_closed());
            subscribers.push(subscriber);
        }
        messages
    }

    fn subscribers<T: Topic>(&self) -> Option<Subscribers<T>> {
        self.0.topics.lock().get(T::NAME)?.downcast_ref().cloned()
    }

    /// One subscription on the network serves all in this process, and decodes once.
    fn listen<T: Topic>(&self) -> Subscribers<T> {
        let subscribers = Subscribers::<T>::default();
        if let Some(network) = self.network() {
            let subscribers = subscribers.clone();
            let handler = move |bytes: bytes::Bytes| {
                if let Some(message) = decode_or_log(&bytes).map(Arc::<T>::new) {
                    subscribers
                        .lock()
                        .iter()
                        .for_each(|subscriber| drop(subscriber.try_send(message.clone())));
                }
            };
            network.subscribe(T::NAME, Box::new(handler));
        }
        subscribers
    }
}
