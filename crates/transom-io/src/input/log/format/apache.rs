//! The directives of Apache's `LogFormat`, as the variables of nginx that hold the same.

use super::tokens::{Token, Variable, pattern};

/// Each directive's letter, its argument if that matters, and its variable.
const DIRECTIVES: [(&str, Option<&str>, &str); 33] = [
    ("h", None, "remote_addr"),
    ("a", None, "remote_addr"),
    ("A", None, "server_addr"),
    ("b", None, "body_bytes_sent"),
    ("B", None, "body_bytes_sent"),
    ("D", None, "request_time_us"),
    ("f", None, "request_filename"),
    ("H", None, "server_protocol"),
    ("I", None, "request_length"),
    ("k", None, "keepalive_requests"),
    ("l", None, "identity"),
    ("L", None, "log_id"),
    ("m", None, "request_method"),
    ("O", None, "bytes_sent"),
    ("p", Some("remote"), "remote_port"),
    ("p", None, "server_port"),
    ("P", Some("tid"), "tid"),
    ("P", Some("hextid"), "tid"),
    ("P", None, "pid"),
    ("q", None, "query_string"),
    ("r", None, "request"),
    ("R", None, "handler"),
    ("s", None, "status"),
    ("S", None, "bytes_transferred"),
    ("T", Some("ms"), "request_time_ms"),
    ("T", Some("us"), "request_time_us"),
    ("T", None, "request_time"),
    ("u", None, "remote_user"),
    ("U", None, "uri"),
    ("v", None, "server_name"),
    ("V", None, "host"),
    ("X", None, "connection_status"),
    ("^FB", None, "first_byte_time_us"),
];

/// The directives whose argument is their name, and how nginx starts such a name.
const NAMED: [(&str, &str); 9] = [
    ("i", "http_"),
    ("o", "sent_http_"),
    ("C", "cookie_"),
    ("e", ""),
    ("n", ""),
    ("x", ""),
    ("c", ""),
    ("^ti", "trailer_"),
    ("^to", "sent_trailer_"),
];

pub(super) fn tokens(format: &str) -> Result<Vec<Token>, String> {
    // Modifiers choose the request or the statuses for which a directive is written.
    let directives = pattern(r"%[!<>,0-9]*(?:\{([^}]*)\})?[<>]?(\^..|.?)");
    let (mut tokens, mut end) = (Vec::new(), 0);
    let mut last_moment = None;
    for directive in directives.captures_iter(format) {
        let (whole, argument) = (directive.get_match(), directive.get(1).map(|it| it.as_str()));
        let (between, spelling) = (&format[end..whole.start()], whole.as_str());
        end = whole.end();
        let (moment, argument) = match (&directive[2], argument.unwrap_or_default()) {
            ("t", argument) => moment_of(argument),
            (_, argument) => ("", argument),
        };
        let part = (&directive[2] == "t").then(|| time_pattern(argument)).flatten();
        // One time may be written by several directives, as in `%{%T}t.%{msec_frac}t`.
        let continues = std::mem::replace(&mut last_moment, part.map(|_| moment)) == Some(moment);
        if let (Some(part), Some(Token::Variable(time))) = (part, tokens.last_mut())
            && continues
        {
            time.pattern.get_or_insert_default().extend([between, part]);
            time.spelling.extend([between, spelling]);
            continue;
        }
        let text = |text: &str| Token::Text(text.to_owned());
        let variable = |name| Variable::new(name, spelling);
        tokens.push(text(between));
        match (&directive[2], argument) {
            ("%", _) => tokens.push(text("%")),
            ("t", "") => {
                tokens.extend([text("["), Token::Variable(variable("time_local")), text("]")])
            }
            ("t", _) => tokens.push(Token::Variable(Variable {
                pattern: part.map(str::to_owned),
                ..variable(match argument {
                    "msec" | "usec" => "msec",
                    "msec_frac" | "usec_frac" => argument,
                    _ => "time_local",
                })
            })),
            (letter, _) => {
                let unknown = || format!("{spelling} is not a directive of Apache");
                tokens
                    .push(Token::Variable(other(letter, argument, spelling).ok_or_else(unknown)?));
            }
        }
    }
    tokens.push(Token::Text(format[end..].to_owned()));
    Ok(tokens)
}

/// The variable of a directive other than a time.
fn other(letter: &str, argument: &str, spelling: &str) -> Option<Variable> {
    if let Some((_, start)) = NAMED.iter().find(|it| it.0 == letter && !argument.is_empty()) {
        let meaning = format!("{start}{}", argument.to_lowercase().replace('-', "_"));
        return Some(Variable { meaning, ..Variable::new(argument, spelling) });
    }
    let fits = |it: &&(_, Option<_>, _)| it.0 == letter && it.1.is_none_or(|it| it == argument);
    DIRECTIVES.iter().find(fits).map(|(.., name)| Variable::new(name, spelling))
}

/// Whether the `argument` of `%t` asks for the beginning or the end of the request, and its rest.
fn moment_of(argument: &str) -> (&'static str, &str) {
    let rest = |moment| {
        let rest = argument.strip_prefix(moment)?;
        Some((moment, rest.strip_prefix(':').or(rest.is_empty().then_some(""))?))
    };
    rest("begin").or(rest("end")).unwrap_or(("begin", argument))
}

/// The strftime pattern for the argument of `%t`, unless its times are read without one.
fn time_pattern(argument: &str) -> Option<&str> {
    match argument {
        "" | "msec" | "usec" => None,
        "sec" => Some("%s"),
        "msec_frac" => Some("%3f"),
        "usec_frac" => Some("%6f"),
        pattern => Some(pattern),
    }
}

/// How many words a time of this strftime `pattern` has.
pub(super) fn words_of_time(pattern: &str) -> usize {
    pattern.split_whitespace().count().max(1)
}
