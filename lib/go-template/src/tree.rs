//! Checks a parsed template's functions, and adds the meter and the assignments that Go makes through references.

use gotmpl::parse::{ActionNode, CommandNode, Expr, ListNode, Node, PipeNode, Pos};

use crate::{functions, limits};

/// The last function of each action that prints. No template can name it.
pub const AS_GO_PRINTS: &str = "\0print";

/// In Go these also change their first argument.
const MUTATING: [&str; 6] = ["set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];

pub fn prepare(list: &mut ListNode) -> Result<(), String> {
    list.nodes = std::mem::take(&mut list.nodes).into_iter().flat_map(with_assignment).flatten().collect();
    for node in &mut list.nodes {
        match node {
            Node::List(list) => prepare(list)?,
            Node::Action(ActionNode { pos, pipe }) => {
                prepare_pipe(pipe)?;
                let args = vec![Expr::Identifier(*pos, AS_GO_PRINTS.into())];
                pipe.commands.extend(pipe.decl.is_empty().then_some(CommandNode { pos: *pos, args }));
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                prepare_pipe(&mut branch.pipe)?;
                std::iter::once(&mut branch.body).chain(&mut branch.else_body).try_for_each(prepare)?;
            }
            Node::Template(call) => match &mut call.pipe {
                Some(pipe) => prepare_pipe(pipe)?,
                None => call.pipe = Some(pipe_of(meter(call.pos))),
            },
            Node::Define(define) => prepare(&mut define.body)?,
            Node::Text(_) | Node::Break(_) | Node::Continue(_) => {}
        }
    }
    Ok(())
}

fn meter(pos: Pos) -> CommandNode {
    CommandNode { pos, args: vec![Expr::Identifier(pos, limits::METER.into())] }
}

fn pipe_of(command: CommandNode) -> PipeNode {
    PipeNode { pos: command.pos, decl: Vec::new(), commands: vec![command], is_assign: false }
}

/// Values never change here, so `$_ := set $d "a" 1` becomes `$d = set $d "a" 1` and `$_ := $d`.
fn with_assignment(mut node: Node) -> [Option<Node>; 2] {
    let Node::Action(ActionNode { pos, pipe }) = &mut node else { return [None, Some(node)] };
    let Some([Expr::Identifier(_, function), target @ Expr::Variable(_, name, fields), ..]) =
        pipe.commands.first().map(|command| &command.args[..])
    else {
        return [None, Some(node)];
    };
    if !MUTATING.contains(&function.as_str()) || !fields.is_empty() || name == "$" {
        return [None, Some(node)];
    }
    let (name, args) = (name.clone(), vec![target.clone()]);
    let call = std::mem::replace(&mut pipe.commands[0], CommandNode { pos: *pos, args });
    let pipe = PipeNode { decl: vec![name], is_assign: true, ..pipe_of(call) };
    [Some(Node::Action(ActionNode { pos: *pos, pipe })), Some(node)]
}

fn prepare_pipe(pipe: &mut PipeNode) -> Result<(), String> {
    for command in &mut pipe.commands {
        if let [Expr::Identifier(_, function), target, ..] = &command.args[..]
            && ["set", "unset"].contains(&function.as_str())
            && !matches!(target, Expr::Pipe(..) | Expr::Identifier(..))
            && !matches!(target, Expr::Variable(_, name, fields) if fields.is_empty() && pipe.is_assign && pipe.decl.contains(name))
        {
            return Err(format!("{function} is supported only on a variable, as in {{{{ $_ := {function} $d ... }}}}"));
        }
        command.args.iter_mut().try_for_each(prepare_expression)?;
    }
    pipe.commands = std::mem::take(&mut pipe.commands).into_iter().flat_map(|it| [it, meter(pipe.pos)]).collect();
    Ok(())
}

fn prepare_expression(expression: &mut Expr) -> Result<(), String> {
    match expression {
        Expr::Identifier(_, name) if !functions::exists(name) => Err(format!("the function {name} is not supported")),
        Expr::Pipe(_, pipe) => prepare_pipe(pipe),
        Expr::Chain(_, inner, _) => prepare_expression(inner),
        _ => Ok(()),
    }
}
