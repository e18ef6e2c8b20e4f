//! CEL as users write it in health rules and in the schemas of variables.

mod growth;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program, RuntimeOptions, extensions};
use serde_json::Value;

/// Tenants write rules too, and the manager is everybody's. This many steps take some milliseconds.
const MAX_ITERATIONS: u64 = 10_000;
/// The library recurses once for each operator, and an overflow would end the manager. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    environment.add_extension(extensions::strings).expect("it is added once");
    environment.add_extension(extensions::sets).expect("it is added once");
    environment.add_extension(extensions::network).expect("it is added once");
    environment.add_extension(extensions::math).expect("it is added once");
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

/// Compile, run and drop expressions only within this. It blocks, and gives `None` if `work` could not be run.
pub fn on_own_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

pub struct Expression<'a> {
    source: &'a str,
    program: Program,
}

pub struct Variables(Context<'static, 'static>);

pub enum Failure {
    /// The result has another type than was asked for.
    OtherType,
    /// It quotes no value.
    Error(String),
}

impl Variables {
    pub fn new<'a>(all: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Self {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        all.into_iter().for_each(|(name, value)| context.add_variable_from_value(name, to_cel(value)));
        Self(context)
    }
}

impl<'a> Expression<'a> {
    /// The error completes a sentence that begins with the expression's name.
    pub fn compile(source: &'a str) -> Result<Self, String> {
        let program = ENVIRONMENT.compile(source).map_err(|errors| {
            let first = errors.errors.first().map(|it| format!(" at column {}: {}", it.pos.1, it.msg));
            format!("is not valid CEL{}", first.unwrap_or_default())
        })?;
        match growth::builds_values(&program.expression().expr, false) {
            true => Err("builds strings or lists, which is not supported because their size is unbounded".into()),
            false => Ok(Self { source, program }),
        }
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.program.references().has_variable(variable)
    }

    /// A function that it calls, and that does not exist here.
    pub fn unknown_function(&self) -> Option<String> {
        let is_known = |name: &str| {
            let within = ["", "sets.", "math.", "strings.", "optional.", "ip."];
            !name.starts_with(char::is_alphabetic)
                || within.iter().any(|space| ENVIRONMENT.function(&format!("{space}{name}")).is_some())
        };
        self.program.references().functions().into_iter().filter(|name| !is_known(name)).min().map(str::to_owned)
    }

    pub fn holds(&self, variables: &Variables) -> Result<bool, Failure> {
        if let cel::Value::Bool(holds) = self.run(variables)? { Ok(holds) } else { Err(Failure::OtherType) }
    }

    pub fn text(&self, variables: &Variables) -> Result<String, Failure> {
        if let cel::Value::String(text) = self.run(variables)? { Ok(text.to_string()) } else { Err(Failure::OtherType) }
    }

    fn run(&self, variables: &Variables) -> Result<cel::Value, Failure> {
        // Other errors quote values.
        self.program.execute(&variables.0).map_err(|error| {
            Failure::Error(match error {
                ExecutionError::UndeclaredReference(name) => format!("there is no field or function {name}"),
                error @ ExecutionError::IterationBudgetExceeded { .. } => error.to_string(),
                ExecutionError::NoSuchKey(key) if self.source.contains(&*key) => format!("there is no field {key}"),
                _ => "it does not fit the types of the object's fields".into(),
            })
        })
    }
}

/// Whole numbers are signed, as they are in Kubernetes' own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}
