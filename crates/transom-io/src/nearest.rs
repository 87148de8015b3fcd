/// The one of `names` that `name` is most likely a misspelling of, if any is close enough. Letter
/// case and punctuation count for nothing, and `id` is close to `user.id`.
///
/// ```
/// use transom_io::nearest_name;
///
/// let columns = ["client", "user.id", "Status Code"];
/// assert_eq!(nearest_name("clinet", columns), Some("client"));
/// assert_eq!(nearest_name("status_code", columns), Some("Status Code"));
/// assert_eq!(nearest_name("id", columns), Some("user.id"));
/// assert_eq!(nearest_name("price", columns), None);
/// ```
pub fn nearest_name<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = letters(name);
    let length = wanted.chars().count();
    let most_edits = length / 3;
    let edits = |known: &str| match strsim::osa_distance(&wanted, &letters(known)) {
        edits if edits <= most_edits => Some(edits),
        _ => {
            let words = || known.split(is_punctuation).filter(|word| !word.is_empty());
            (words().count() <= 4 && words().any(|word| letters(word) == wanted))
                .then_some(usize::MAX)
        }
    };
    let close = names.into_iter().filter_map(|known| Some((edits(known)?, known)));
    close.filter(|_| length > 0).min_by_key(|(edits, _)| *edits).map(|(_, known)| known)
}

fn is_punctuation(character: char) -> bool {
    !character.is_alphanumeric()
}

fn letters(name: &str) -> String {
    name.replace(is_punctuation, "").to_lowercase()
}
