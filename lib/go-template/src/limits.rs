//! A few actions can double a value again and again, and the manager is everybody's. So the result of every command
//! passes through a meter.

use std::cell::Cell;
use std::fmt;

use gotmpl::{TemplateError, Value};

/// No template can name it.
pub const METER: &str = "\0meter";
pub const MAX_ITERATIONS: u64 = 100_000;
/// Of one value, and of the output. No field of a template for Machines holds more.
pub const MAX_BYTES: usize = 256 << 10;
/// Of all values together. It takes some milliseconds to make as much.
const BUDGET_BYTES: usize = 32 << 20;
/// What a value costs besides its text.
const OVERHEAD_BYTES: usize = 32;
/// Functions recurse through a value.
const MAX_DEPTH: usize = 64;

thread_local! {
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub struct Output(pub String);

/// Starts a new budget.
pub fn begin() -> Output {
    SPENT.set(0);
    Output(String::new())
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

pub fn too_large() -> String {
    format!("it makes a value of more than {} KiB, or {MAX_DEPTH} levels", MAX_BYTES >> 10)
}

/// For a function that is about to make a text of this size.
pub fn check(bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES { Err(too_large()) } else { Ok(()) }
}

/// Returns its argument.
pub fn meter(arguments: &[Value]) -> gotmpl::Result<Value> {
    let (value, mut size) = (arguments.first().cloned().unwrap_or(Value::Nil), 0);
    measure(&value, 0, &mut size).map_err(TemplateError::Exec)?;
    SPENT.set(SPENT.get() + size);
    match SPENT.get() > BUDGET_BYTES {
        true => Err(TemplateError::Exec(format!("it works through more than {} MiB", BUDGET_BYTES >> 20))),
        false => Ok(value),
    }
}

fn measure(value: &Value, depth: usize, size: &mut usize) -> Result<(), String> {
    *size += OVERHEAD_BYTES + value.as_str().map_or(0, str::len);
    check(if depth > MAX_DEPTH { usize::MAX } else { *size })?;
    match value {
        Value::List(items) => items.iter().try_for_each(|item| measure(item, depth + 1, size)),
        Value::Map(fields) => fields.iter().try_for_each(|(key, field)| {
            *size += key.len();
            measure(field, depth + 1, size)
        }),
        _ => Ok(()),
    }
}
