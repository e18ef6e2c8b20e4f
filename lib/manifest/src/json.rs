//! One JSON value as a [`Node`]. JSON is not quite YAML: its surrogate pairs and long keys are not.

use std::cell::{Cell, RefCell};
use std::{fmt, io};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::node::{Content, Node};
use crate::{Budget, SyntaxError};

pub fn read(text: &str, lines_before: usize, budget: &mut Budget) -> Result<Node, SyntaxError> {
    parse(text, lines_before, &mut |line, depth| budget.count(line, depth))
}

/// `admit` is asked about each value, with its line and depth.
pub fn parse(text: &str, lines_before: usize, admit: Admit) -> Result<Node, SyntaxError> {
    let state = State { line: Cell::new(lines_before + 1), admit: RefCell::new(admit), refusal: Cell::new(None) };
    let mut source = serde_json::Deserializer::from_reader(LineCounter { rest: text.as_bytes(), line: &state.line });
    Seed { state: &state, depth: 0 }.deserialize(&mut source).map_err(|error| {
        let message = format!("not valid JSON at column {}", error.column());
        state.refusal.take().unwrap_or_else(|| SyntaxError::new(state.line.get(), message))
    })
}

type Admit<'a> = &'a mut dyn FnMut(usize, usize) -> Result<(), SyntaxError>;

struct State<'a> {
    line: Cell<usize>,
    admit: RefCell<Admit<'a>>,
    refusal: Cell<Option<SyntaxError>>,
}

/// serde_json tells no visitor its line, but it takes the bytes one by one.
struct LineCounter<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
}

impl io::Read for LineCounter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some((byte, rest))) = (buffer.first_mut(), self.rest.split_first()) else { return Ok(0) };
        self.line.set(self.line.get() + usize::from(*byte == b'\n'));
        (*slot, self.rest) = (*byte, rest);
        Ok(1)
    }
}

#[derive(Clone, Copy)]
struct Seed<'a, 'b> {
    state: &'a State<'b>,
    depth: usize,
}

impl Seed<'_, '_> {
    fn unquoted<E>(self, text: impl ToString) -> Result<Node, E> {
        Ok(Node::plain(self.state.line.get(), text.to_string()))
    }

    fn below(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_, '_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Node, D::Error> {
        let admitted = self.state.admit.borrow_mut()(self.state.line.get(), self.depth);
        if let Err(refusal) = admitted {
            self.state.refusal.set(Some(refusal));
            return Err(de::Error::custom("over a limit"));
        }
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_, '_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        self.unquoted("null")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        self.unquoted(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        self.unquoted(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        self.unquoted(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        self.unquoted(serde_json::Value::from(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::text(self.state.line.get(), text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let (line, mut items) = (self.state.line.get(), Vec::new());
        while let Some(item) = source.next_element_seed(self.below())? {
            items.push(item);
        }
        Ok(Node { line, content: Content::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let (line, mut entries) = (self.state.line.get(), Vec::new());
        while let Some(key) = source.next_key()? {
            let line = self.state.line.get();
            entries.push((key, Node { line, ..source.next_value_seed(self.below())? }));
        }
        Ok(Node { line, content: Content::Map(entries) })
    }
}
