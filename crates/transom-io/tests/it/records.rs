//! Tests on whole inputs, which are long enough to be cut into several chunks.

use proptest::prelude::*;
use serde_json::{Value, json};
use transom_io::{Input, Location, ReadOptions, Selection, key_parts};

/// The cells `a` and `b` of each row, or `None` for a bad one.
fn read(text: &[u8]) -> Vec<Option<Vec<String>>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let selection = Selection {
        time: Some("t".into()),
        keys: vec!["a".into(), "b".into()],
        ..Selection::default()
    };
    let (location, options) = (Location::Path(file.path().into()), ReadOptions::default());
    let mut reader = Input::open(&location, &options, &selection, &Default::default())
        .unwrap()
        .into_reader()
        .unwrap();
    let mut rows = Vec::new();
    while let Some(chunk) = reader.next_chunk().unwrap() {
        let (batch, metadata) = chunk.decode().unwrap();
        let cells = |row| {
            key_parts(batch.key(row), 2)
                .map(|cell| String::from_utf8(cell.into()).unwrap())
                .collect()
        };
        let is_sound = |row| metadata.bad_rows.binary_search_by_key(&row, |bad| bad.row).is_err();
        rows.extend((0..batch.times().len()).map(|row| is_sound(row).then(|| cells(row))));
    }
    rows
}

fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e30..1e30).prop_map(Value::from),
        "[a-c\"\\\\\n\0é{]{0,20}".prop_map(Value::from),
    ];
    prop_oneof![4 => scalar.clone(), 1 => prop::collection::vec(scalar, 0..3).prop_map(Value::from)]
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn quoted_cells_survive_any_cut(rows in prop::collection::vec(["[ab,\"\n\r \0]{0,300}", "[a\"\n]{0,9}"], 1..9)) {
        let line = |[a, b]: &[String; 2]| format!("\"{}\",2024-03-10, \"{}\" \r\n", a.replace('"', "\"\""), b.replace('"', "\"\""));
        let lines: String = rows.iter().map(line).collect();
        let copies = 600_000 / lines.len();
        let expected: Vec<_> = rows.iter().map(|row| Some(row.to_vec())).cycle().take(copies * rows.len()).collect();
        prop_assert!(read(("a,t,b\n".to_owned() + &lines.repeat(copies)).as_bytes()) == expected);
    }

    #[test]
    fn stray_quotes_read_the_same_wherever_the_cut_falls(junk in "(2024-03-10,[a\"]{0,4},[a\"\n]{0,4}\n){1,20}") {
        // Any open quote ends at the last line, which is a bad row.
        let lines = junk + "2024-03-10,sound,row\n2024-03-10,\"x\"y,\"x\"y\n";
        let once = read(format!("t,a,b\n{lines}").as_bytes());
        let copies = 600_000 / lines.len();
        prop_assert_eq!(&once[once.len() - 2], &Some(vec!["sound".to_owned(), "row".to_owned()]));
        let text = format!("t,a,b\n{}", lines.repeat(copies));
        prop_assert!(read(text.as_bytes()) == vec![once; copies].concat());
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn json_is_read_as_serde_json_reads_it(
        rows in prop::collection::vec((values(), values(), values(), 0..16, any::<prop::sample::Index>(), "[ 0\",:.e}\\\\\t-]?"), 1..12),
    ) {
        let mut lines = vec![json!({"a": 1, "b": 1, "t": "2024-03-10"}).to_string().into_bytes(); 2];
        for (a, b, other, present, at, typo) in rows {
            let mut row = json!({"a": a, "b": b, "bb": {"a": other, "b": {}}, "c": {"a": 1}, "t": "2024-03-10"});
            for (bit, optional) in ["a", "b", "bb", "c"].into_iter().enumerate() {
                if present >> bit & 1 == 0 {
                    row.as_object_mut().unwrap().remove(optional);
                }
            }
            let mut line = row.to_string().into_bytes();
            lines.push(line.clone());
            // The parser has learned the previous line's layout, which this line almost matches.
            let at = at.index(line.len() - r#""t":"2024-03-10"}"#.len());
            line.splice(at..at, typo.bytes());
            lines.push(line);
        }
        for (line, cells) in lines.iter().zip(read(&lines.join(&b'\n'))) {
            let row = serde_json::from_slice::<std::collections::HashMap<String, &serde_json::value::RawValue>>(line);
            let cell = |value: Option<&&serde_json::value::RawValue>| match value.map(|value| value.get()) {
                None | Some("null") => String::new(),
                Some(text) => serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()),
            };
            let expected = row.ok().map(|row| {
                let field = |name| row.iter().find(|(key, _)| key.trim() == name).map(|(_, value)| value);
                vec![cell(field("a")), cell(field("b"))]
            });
            prop_assert_eq!(cells, expected, "{}", String::from_utf8_lossy(line));
        }
    }
}
