//! Reads single rows of several tables in one round trip.

use std::marker::PhantomData;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tidings_schema::{
    format::decode,
    row::{Key, Slot},
};

use crate::{Result, Store};

/// The rows to read.
#[derive(Default)]
pub struct Lookup(Vec<Key>);

/// Stands for one row of a [`Lookup`].
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl Lookup {
    pub fn add<T>(&mut self, slot: Slot<T>) -> Handle<T> {
        self.0.push(slot.key);
        Handle(self.0.len() - 1, PhantomData)
    }
}

pub struct Fetched<'a> {
    store: &'a Store,
    keys: Vec<Key>,
    values: Vec<Result<Option<Bytes>>>,
}

impl Fetched<'_> {
    /// The handle must be from the lookup that was fetched.
    pub fn get<T: DeserializeOwned>(&self, Handle(at, _): Handle<T>) -> Result<Option<T>> {
        let value = self.values[at].as_ref().map_err(Clone::clone)?;
        let decoded = value.as_deref().map(decode).transpose();
        decoded.map_err(|cause| self.store.unreadable(&self.keys[at].partition, cause))
    }
}

impl Store {
    pub async fn fetch(&self, Lookup(keys): Lookup) -> Result<Fetched<'_>> {
        Ok(Fetched { store: self, values: self.get_bytes(&keys).await?, keys })
    }
}
