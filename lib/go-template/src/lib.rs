//! Go's `text/template` with the Sprig functions whose result depends on their arguments alone.

mod collections;
mod functions;
mod limits;
mod text;
mod tree;
mod versions;

#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use gotmpl::parse::Parser;
use gotmpl::{MissingKey, TemplateError, Value};

/// No `define` can have this name.
const MAIN: &str = "\0";

/// Cloning it shares its functions.
static WITH_FUNCTIONS: LazyLock<gotmpl::Template> = LazyLock::new(|| {
    let empty = gotmpl::Template::new("").max_range_iters(limits::MAX_ITERATIONS).func(limits::METER, limits::meter);
    let empty = empty.func(tree::AS_GO_PRINTS, |arguments| match arguments {
        [number @ Value::Float(_)] => Ok(functions::string(text::shown(number))),
        other => Ok(other.first().cloned().unwrap_or(Value::Nil)),
    });
    functions::all().fold(empty, |template, (name, function)| {
        let shown = name.clone();
        template.func(&name, move |arguments| {
            function(functions::Arguments(arguments)).map_err(|cause| TemplateError::Exec(format!("{shown}: {cause}")))
        })
    })
});

pub struct Template(gotmpl::Template);

/// What a template reads.
pub struct Data(Value);

impl Data {
    /// As in Go, where JSON is read into a map: every number becomes a float.
    pub fn new(json: &serde_json::Value) -> Self {
        Self(from_json(json))
    }
}

fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => Value::String(text.as_str().into()),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(fields) => {
            Value::Map(Arc::new(fields.iter().map(|(key, field)| (key.as_str().into(), from_json(field))).collect()))
        }
    }
}

impl Template {
    /// A missing key is false in a condition, and prints as `<no value>`.
    pub fn parse(source: &str) -> Result<Self, String> {
        let (main, named) = Parser::new(source, "{{", "}}").and_then(Parser::parse).map_err(|it| it.to_string())?;
        let mut template = WITH_FUNCTIONS.clone();
        for (name, mut body) in named.into_iter().map(|it| (it.name, it.body)).chain([(MAIN.into(), main)]) {
            tree::prepare(&mut body)?;
            template = template.add_parse_tree(&name, body);
        }
        Ok(Self(template))
    }

    /// A missing key is an error.
    pub fn strict(self) -> Self {
        Self(self.0.missing_key(MissingKey::Error))
    }

    pub fn render(&self, data: &Data) -> Result<String, String> {
        let mut output = limits::begin();
        match self.0.execute_template_fmt(&mut output, MAIN, &data.0) {
            Ok(()) => Ok(output.0),
            Err(TemplateError::Write) => Err(limits::too_large()),
            Err(TemplateError::Exec(cause)) => Err(cause),
            Err(error) => Err(error.to_string()),
        }
    }
}
