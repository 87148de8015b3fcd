//! Names of types that stay the same when the types move to another module.

/// The name of `T` without any paths: `Vec<String>`.
pub fn type_label<T: ?Sized>() -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:{}".contains(c);
    let pieces = std::any::type_name::<T>().split_inclusive(|c| !is_in_path(c));
    pieces.filter_map(|piece| piece.rsplit("::").next()).collect()
}

/// The name of `T` without paths or parameters: `Vec`. A closure is `closure`.
pub fn short_type_label<T: ?Sized>() -> String {
    let label = type_label::<T>();
    if label.contains("{{closure}}") && label.ends_with('}') {
        return "closure".to_owned();
    }
    label.split('<').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_dropped() {
        fn label_of<T>(_: T) -> String {
            short_type_label::<T>()
        }
        assert_eq!(type_label::<(u8, Vec<Option<String>>)>(), "(u8, Vec<Option<String>>)");
        assert_eq!([label_of(vec![1]), label_of(|| ())], ["Vec", "closure"]);
    }
}
