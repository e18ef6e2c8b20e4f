//! XML as a tree, for requests and answers alike. Text is escaped when the tree is written, and nowhere else.

use std::fmt;

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// Names have no prefix, but for the attribute `xsi:type`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn with_text(self, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..self }
    }

    pub fn with_attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.push((name.into(), value.into()));
        self
    }

    pub fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// With a child that holds only text.
    pub fn leaf(self, name: &str, text: impl ToString) -> Self {
        self.with([Self::new(name).with_text(text)])
    }

    pub fn renamed(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Some(Self::of(roxmltree::Document::parse(text).ok()?.root_element()))
    }

    fn of(node: roxmltree::Node) -> Self {
        let attribute = |it: roxmltree::Attribute| {
            let prefix = if it.namespace() == Some(XSI) { "xsi:" } else { "" };
            (format!("{prefix}{}", it.name()), it.value().to_owned())
        };
        let children: Vec<_> = node.children().filter(roxmltree::Node::is_element).map(Self::of).collect();
        let text = node.text().filter(|_| children.is_empty()).unwrap_or_default().to_owned();
        Self {
            name: node.tag_name().name().into(),
            attributes: node.attributes().map(attribute).collect(),
            text,
            children,
        }
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first at a path such as `cpu/topology`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, name| parent.children.iter().find(|child| child.name == name))
    }

    /// Empty if there is no such element.
    pub fn text_at(&self, path: &str) -> &str {
        self.at(path).map_or("", |element| &element.text)
    }

    /// Empty if there is no such attribute.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

fn escape(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("\r", "&#13;")];
    entities.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity))
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.name)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(f, " {name}=\"{}\"", escape(value)))?;
        write!(f, ">{}", escape(&self.text))?;
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "</{}>", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let text = "</b><c x=\"&amp;\">]]>\r\n é";
        let element = Element::new("a").with_attribute("id", "\"<&").leaf("b", text);
        assert_eq!(Element::parse(&element.to_string()), Some(element));
    }
}
