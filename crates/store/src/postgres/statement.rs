//! One SQL statement with its values, which never become part of its text.

use std::fmt::{self, Write};

use tokio_postgres::types::{ToSql, Type};

#[derive(Default)]
pub struct Statement {
    pub sql: String,
    values: Vec<(Box<dyn ToSql + Send + Sync>, Type)>,
}

/// A value's placeholder in SQL.
#[derive(Clone, Copy)]
pub struct Parameter(usize);

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.0)
    }
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    pub fn push(&mut self, sql: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = self.sql.write_fmt(sql);
    }

    pub fn bind(&mut self, value: impl ToSql + Send + Sync + 'static, r#type: Type) -> Parameter {
        self.values.push((Box::new(value), r#type));
        Parameter(self.values.len())
    }

    pub fn bind_number(&mut self, number: impl TryInto<i64>) -> Parameter {
        self.bind(bigint(number), Type::INT8)
    }

    pub fn values(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.values.iter().map(|(value, r#type)| (&**value as _, r#type.clone())).collect()
    }
}

/// A time or a limit beyond a `bigint` is as good as the largest one.
pub fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
