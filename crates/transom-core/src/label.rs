//! Describing the parts of a job, and comparing such descriptions.
//!
//! The name of a type is no part of a job's identity: its author may change it, and Rust does not
//! promise to spell it alike from one release to the next.

/// Starts the description of a part that has none of its own. Its type's name and `>` follow.
const CUSTOM: &str = "<custom ";

/// The name of `T` without any paths: `Vec<String>`.
pub fn type_label<T: ?Sized>() -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:{}".contains(c);
    let pieces = std::any::type_name::<T>().split_inclusive(|c| !is_in_path(c));
    pieces.filter_map(|piece| piece.rsplit("::").next()).collect()
}

/// The description of a part of type `T` that does not describe itself: `<custom Name>`.
pub fn default_description<T: ?Sized>() -> String {
    let label = type_label::<T>();
    let is_closure = label.contains("{{closure}}") && label.ends_with('}');
    let name = if is_closure { "closure" } else { label.split('<').next().unwrap_or_default() };
    // The name of a function pointer has an arrow, whose `>` would end the description early.
    format!("{CUSTOM}{}>", name.replace('>', ""))
}

/// Whether two descriptions may be of the same part.
///
/// The type in a [`default_description`] may have been renamed, but two such types may not have
/// changed places. A part may also have been given its type's name as a description of its own.
pub fn is_same_description(a: &str, b: &str) -> bool {
    let (a, b) = (Description::parse(a), Description::parse(b));
    let has_moved = |(old, new): (&&str, &&str)| {
        old != new && (b.type_names.contains(old) || a.type_names.contains(new))
    };
    a.plain_text() == b.plain_text()
        || a.texts == b.texts && !a.type_names.iter().zip(&b.type_names).any(has_moved)
}

/// A description, cut at the default descriptions in it.
struct Description<'a> {
    /// What comes before, between and after the type names.
    texts: Vec<&'a str>,
    type_names: Vec<&'a str>,
}

impl<'a> Description<'a> {
    fn parse(mut rest: &'a str) -> Self {
        let (mut texts, mut type_names) = (Vec::new(), Vec::new());
        while let Some((text, custom)) = rest.split_once(CUSTOM)
            && let Some((name, after)) = custom.split_once('>')
        {
            texts.push(text);
            type_names.push(name);
            rest = after;
        }
        texts.push(rest);
        Self { texts, type_names }
    }

    /// The description with bare type names, as format version 1 stored it.
    fn plain_text(&self) -> String {
        let names = self.type_names.iter().chain(&[""]);
        self.texts.iter().zip(names).flat_map(|(text, name)| [*text, *name]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_dropped() {
        fn label_of<T>(_: T) -> String {
            default_description::<T>()
        }
        assert_eq!(type_label::<(u8, Vec<Option<String>>)>(), "(u8, Vec<Option<String>>)");
        assert_eq!([label_of(vec![1]), label_of(|| ())], ["<custom Vec>", "<custom closure>"]);
    }

    #[test]
    fn custom_parts_may_be_renamed_but_not_exchanged() {
        let stored = "(Count, <custom A>, <custom B>)";
        assert!(is_same_description(stored, "(Count, <custom C>, <custom B>)"));
        assert!(is_same_description(stored, "(Count, A, <custom B>)"));
        assert!(!is_same_description(stored, "(Count, <custom B>, <custom A>)"));
        assert!(!is_same_description(stored, "(Count, Sum, <custom B>)"));
        assert!(!is_same_description(stored, "(Sum, <custom A>, <custom B>)"));
        assert!(!is_same_description("(Count, A)", "(Count, <custom C>)"));
    }
}
