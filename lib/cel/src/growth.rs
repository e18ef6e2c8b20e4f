//! Finds the expressions whose memory no count of steps would bound.

use cel::IdedExpr;
use cel::common::ast::Expr;

/// Whether it could multiply the size of a value again and again, which no count of steps bounds. A macro such as
/// `all` gives a value a name, and so within one nothing may be joined or collected.
pub fn builds_values(expression: &Expr, is_in_macro: bool) -> bool {
    let any = |all: &[&IdedExpr], is_in_macro| all.iter().any(|it| builds_values(&it.expr, is_in_macro));
    let is_total = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name.starts_with('@'));
    let is_literal = |it: &IdedExpr| matches!(it.expr, Expr::Literal(_));
    match expression {
        // How `filter`, `map` and `exists_one` add to their result.
        Expr::Call(call) if call.func_name == "_+_" && call.args.first().is_some_and(is_total) => false,
        Expr::Call(call) => {
            ["replace", "join", "format"].contains(&call.func_name.as_str())
                || (is_in_macro && call.func_name == "_+_" && !call.args.iter().any(is_literal))
                || any(&Vec::from_iter(call.target.as_deref().into_iter().chain(&call.args)), is_in_macro)
        }
        Expr::Comprehension(it) => {
            collects_other_than(&it.loop_step.expr, &it.iter_var)
                || any(&[&it.iter_range], is_in_macro)
                || any(&[&it.accu_init, &it.loop_step, &it.result], true)
        }
        Expr::List(list) if is_in_macro => !list.elements.iter().all(is_literal),
        Expr::List(list) => any(&Vec::from_iter(&list.elements), false),
        Expr::Map(map) => !map.entries.is_empty(),
        Expr::Struct(_) => true,
        Expr::Select(select) => builds_values(&select.operand.expr, is_in_macro),
        _ => false,
    }
}

/// Whether the step of a macro adds anything to its list but its variable, or a field of that.
fn collects_other_than(step: &Expr, variable: &str) -> bool {
    fn is_part(expression: &Expr, variable: &str) -> bool {
        match expression {
            Expr::Select(select) => is_part(&select.operand.expr, variable),
            other => matches!(other, Expr::Ident(name) if name == variable),
        }
    }
    match step {
        Expr::Call(call) if call.func_name == "_+_" => call.args.iter().any(|it| match &it.expr {
            Expr::List(list) => !list.elements.iter().all(|it| is_part(&it.expr, variable)),
            _ => false,
        }),
        Expr::Call(call) if call.func_name == "_?_:_" => {
            call.args.iter().any(|it| collects_other_than(&it.expr, variable))
        }
        _ => false,
    }
}
