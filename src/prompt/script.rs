//! A string or a template literal in a JS or TS file, which is parsed and never run.

use super::file::{Found, Part};
use oxc_allocator::Allocator;
use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, SourceType, Span};
use std::path::Path;

pub fn is_script(path: &Path) -> bool {
    SourceType::from_path(path).is_ok()
}

/// Collects each literal under its name, such as `SYSTEM`, `prompts.system`, or that of a function that returns it.
struct Finder<'s> {
    source: &'s str,
    path: Vec<String>,
    /// `None` for what is not one literal.
    found: Vec<(String, Option<Found>)>,
}

impl Finder<'_> {
    fn within(
        &mut self,
        name: Option<impl ToString>,
        value: Option<&Expression>,
        inside: impl FnOnce(&mut Self),
    ) {
        let depth = self.path.len();
        self.path.extend(name.map(|name| name.to_string()));
        value.into_iter().for_each(|value| self.note(value));
        inside(self);
        self.path.truncate(depth);
    }

    fn note(&mut self, value: &Expression) {
        let literal = match value.get_inner_expression() {
            Expression::StringLiteral(string) => {
                Some(self.literal(string.span, string.value.to_string(), Vec::new()))
            }
            Expression::TemplateLiteral(template) => self.template(template),
            Expression::CallExpression(call) => match &call.callee {
                Expression::StaticMemberExpression(method) if method.property.name == "trim" => {
                    return self.note(&method.object);
                }
                _ => None,
            },
            Expression::ArrowFunctionExpression(function) => {
                return function
                    .get_expression()
                    .into_iter()
                    .for_each(|body| self.note(body));
            }
            Expression::FunctionExpression(_) => return,
            _ => None,
        };
        self.found.push((self.path.join("."), literal));
    }

    fn template(&self, template: &TemplateLiteral) -> Option<Found> {
        let written =
            |expression: &Expression| expression.span().source_text(self.source).to_string();
        let expressions = Vec::from_iter(template.expressions.iter().map(written));
        let mut value = String::new();
        for (nth, piece) in template.quasis.iter().enumerate() {
            let text = piece.value.cooked?;
            // The same name, once escaped and once not, could not be told apart again.
            if expressions
                .iter()
                .any(|expression| text.contains(&format!("${{{expression}}}")))
            {
                return None;
            }
            value += &text;
            value.extend(
                expressions
                    .get(nth)
                    .map(|expression| format!("${{{expression}}}")),
            );
        }
        Some(self.literal(template.span, value, expressions))
    }

    fn literal(&self, span: Span, value: String, expressions: Vec<String>) -> Found {
        let place = span.start as usize..span.end as usize;
        let (mark, kept) = (
            char::from(self.source.as_bytes()[place.start]),
            expressions.clone(),
        );
        let quote = Box::new(move |text: &str| vec![quoted(text, mark, &kept)]);
        Found {
            parts: vec![Part {
                role: None,
                value,
                message: place.clone(),
                place,
                quote,
            }],
            expressions,
            ..Found::default()
        }
    }
}

/// Only `expressions`, which the literal had before, stay code.
fn quoted(text: &str, mark: char, expressions: &[String]) -> String {
    let (mut quoted, mut rest) = (String::from(mark), text);
    while let Some(c) = rest.chars().next() {
        let kept = expressions
            .iter()
            .map(|expression| format!("${{{expression}}}"))
            .find(|kept| rest.starts_with(kept));
        match c {
            _ if kept.is_some() => quoted.extend(kept.as_deref()),
            '\n' if mark != '`' => quoted += "\\n",
            '$' if mark == '`' && rest.starts_with("${") => quoted += "\\$",
            _ if c == mark || c == '\\' => quoted.extend(['\\', c]),
            '\n' | '\t' => quoted.push(c),
            _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
                quoted += &format!("\\u{:04x}", c as u32)
            }
            _ => quoted.push(c),
        }
        rest = &rest[kept.map_or(c.len_utf8(), |kept| kept.len())..];
    }
    quoted.push(mark);
    quoted
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        self.within(it.id.get_identifier_name(), it.init.as_ref(), |finder| {
            walk::walk_variable_declarator(finder, it)
        });
    }

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        self.within(it.key.static_name(), Some(&it.value), |finder| {
            walk::walk_object_property(finder, it)
        });
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        self.within(it.key.static_name(), it.value.as_ref(), |finder| {
            walk::walk_property_definition(finder, it)
        });
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        let name = it.left.span().source_text(self.source);
        self.within(Some(name), Some(&it.right), |finder| {
            walk::walk_assignment_expression(finder, it)
        });
    }

    fn visit_export_default_declaration(&mut self, it: &ExportDefaultDeclaration<'a>) {
        self.within(Some("default"), it.declaration.as_expression(), |finder| {
            walk::walk_export_default_declaration(finder, it)
        });
    }

    fn visit_declaration(&mut self, it: &Declaration<'a>) {
        self.within(it.id().map(|id| id.name), None, |finder| {
            walk::walk_declaration(finder, it)
        });
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        self.within(it.key.static_name(), None, |finder| {
            walk::walk_method_definition(finder, it)
        });
    }

    fn visit_return_statement(&mut self, it: &ReturnStatement<'a>) {
        self.within(None::<&str>, it.argument.as_ref(), |finder| {
            walk::walk_return_statement(finder, it)
        });
    }
}

fn parse<'a>(
    allocator: &'a Allocator,
    path: &Path,
    source: &'a str,
) -> oxc_parser::ParserReturn<'a> {
    let kind = SourceType::from_path(path).unwrap_or_default();
    oxc_parser::Parser::new(
        allocator,
        source,
        kind.with_jsx(kind.is_jsx() || kind.is_javascript()),
    )
    .parse()
}

pub fn parses(path: &Path, source: &str) -> bool {
    parse(&Allocator::default(), path, source)
        .diagnostics
        .is_empty()
}

pub fn read(path: &Path, source: &str, name: &str) -> Result<Found, String> {
    let allocator = Allocator::default();
    let parsed = parse(&allocator, path, source);
    if let Some(error) = parsed.diagnostics.first() {
        return Err(format!("it does not parse: {error}"));
    }
    let mut finder = Finder {
        source,
        path: Vec::new(),
        found: Vec::new(),
    };
    finder.visit_program(&parsed.program);
    let literals = finder.found.iter().filter(|(_, literal)| literal.is_some());
    let known = crate::text::excerpt(
        &Vec::from_iter(literals.map(|(path, _)| path.as_str())).join(", "),
        300,
    );
    let is_exact = finder.found.iter().any(|(path, _)| path == name);
    finder
        .found
        .retain(|(path, _)| path == name || (!is_exact && path.ends_with(&format!(".{name}"))));
    match (finder.found.pop(), finder.found.len()) {
        (Some((_, Some(literal))), 0) => Ok(literal),
        (Some(_), 0) => Err(format!(
            "{name} is not one plain string or template literal. Make it one, with no tag and no +. The file's strings are: {known}"
        )),
        (Some(_), _) => Err(format!(
            "{name} has several values. Name one in full. The file's strings are: {known}"
        )),
        (None, _) => Err(format!(
            "it has no string named {name}. Its strings are: {known}"
        )),
    }
}
