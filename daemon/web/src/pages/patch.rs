//! Reads a unified diff: git's, or the looser ones that agents send with a request.

#[derive(Debug, Default, PartialEq)]
pub struct File<'a> {
    pub path: String,
    /// Such as `new`, `binary` or `renamed from a.txt`.
    pub notes: Vec<String>,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line<'a> {
    pub kind: Kind,
    /// Its numbers before and after the change. 0 where it has none.
    pub old: u32,
    pub new: u32,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// A hunk's header, or a remark such as `\ No newline at end of file`.
    Remark,
    Same,
    Added,
    Removed,
}

impl File<'_> {
    pub fn count(&self, kind: Kind) -> u64 {
        self.lines.iter().filter(|line| line.kind == kind).count() as u64
    }
}

/// The next line's numbers, and how many lines of each side the hunk still has.
#[derive(Default)]
struct Hunk {
    old: (u32, u32),
    new: (u32, u32),
}

pub fn parse(patch: &str) -> Vec<File<'_>> {
    let mut files: Vec<File> = Vec::new();
    let (mut hunk, mut in_git_header) = (Hunk::default(), false);
    let mut lines = patch.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        let in_hunk = hunk.old.1 > 0 || hunk.new.1 > 0;
        if let Some(names) = line.strip_prefix("diff --git ") {
            // Both names are the same unless it is a rename, which names them again.
            let second = names.get(names.len() / 2 + 1..).unwrap_or(names);
            files.push(File { path: name(second, "b/"), ..File::default() });
            (hunk, in_git_header) = (Hunk::default(), true);
            continue;
        }
        if !in_hunk
            && let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            if !in_git_header {
                let path =
                    if &new[4..] == "/dev/null" { name(old, "a/") } else { name(&new[4..], "b/") };
                files.push(File { path, ..File::default() });
            }
            continue;
        }
        if files.is_empty() {
            files.push(File::default());
        }
        let file = files.last_mut().expect("one was just added");
        if line.starts_with("@@") {
            (hunk, in_git_header) = (Hunk::parse(line).unwrap_or_default(), false);
            file.lines.push(Line { kind: Kind::Remark, old: 0, new: 0, text: line });
        } else if in_git_header {
            read_header(file, line);
        } else {
            file.lines.push(hunk.take(line));
        }
    }
    files
}

fn read_header(file: &mut File, line: &str) {
    if let Some(to) = line.strip_prefix("rename to ") {
        file.path = name(to, "");
    } else if let Some(from) = line.strip_prefix("rename from ") {
        file.notes.push(format!("renamed from {}", name(from, "")));
    } else if let Some(mode) = line.strip_prefix("new mode ") {
        file.notes.push(format!("mode {mode}"));
    } else if let Some(mode) = line.strip_prefix("new file mode ") {
        file.notes.push(match mode {
            "100755" => "new, executable".into(),
            "120000" => "new link".into(),
            _ => "new".into(),
        });
    } else if line.starts_with("deleted file mode ") {
        file.notes.push("deleted".into());
    } else if line.starts_with("Binary files ") || line == "GIT binary patch" {
        file.notes.push("binary".into());
    }
}

/// A path without its side's prefix. Git's escapes stay, so that odd characters can be seen.
fn name(word: &str, prefix: &str) -> String {
    let word = word.trim_end_matches('\t');
    let word = word.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(word);
    word.strip_prefix(prefix).unwrap_or(word).into()
}

impl Hunk {
    fn parse(header: &str) -> Option<Self> {
        let mut words = header.split(' ').skip(1);
        let mut side = |sign| {
            let span = words.next()?.strip_prefix(sign)?;
            let (start, count) = span.split_once(',').unwrap_or((span, "1"));
            start.parse().ok().zip(count.parse().ok())
        };
        Some(Self { old: side('-')?, new: side('+')? })
    }

    fn take<'a>(&mut self, line: &'a str) -> Line<'a> {
        let (kind, text) = match line.split_at_checked(1) {
            Some(("+", text)) => (Kind::Added, text),
            Some(("-", text)) => (Kind::Removed, text),
            Some((" ", text)) => (Kind::Same, text),
            _ => (Kind::Remark, line),
        };
        let next = |side: &mut (u32, u32), own: Kind| {
            let (number, left) = *side;
            if left == 0 || (kind != own && kind != Kind::Same) {
                return 0;
            }
            *side = (number.saturating_add(1), left - 1);
            number
        };
        let (old, new) = (next(&mut self.old, Kind::Removed), next(&mut self.new, Kind::Added));
        Line { kind, old, new, text: text.strip_suffix('\r').unwrap_or(text) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(patch: &str) -> Vec<String> {
        let line = |it: &Line| format!(" {}/{}:{}", it.old, it.new, it.text);
        let file = |it: &File| {
            let lines = it.lines.iter().filter(|it| it.kind != Kind::Remark).map(line);
            format!("{}{:?}{}", it.path, it.notes, String::from_iter(lines))
        };
        parse(patch).iter().map(file).collect()
    }

    #[test]
    fn lines_that_look_like_headers_stay_in_their_hunk() {
        let patch =
            "diff --git a/a b b/a b\n--- a/a b\t\n+++ b/a b\t\n@@ -3,2 +3,2 @@\n--- x\n+++ y\n z\n";
        assert_eq!(outline(patch), ["a b[] 3/0:-- x 0/3:++ y 4/4:z"]);
    }

    #[test]
    fn files_without_lines_are_listed() {
        let patch = "diff --git a/old b/né\nrename from old\nrename to né\n\
            diff --git \"a/t\\tb\" \"b/t\\tb\"\nnew file mode 100644\nGIT binary patch\nliteral 1\n";
        assert_eq!(outline(patch), [r#"né["renamed from old"]"#, r#"t\tb["new", "binary"]"#]);
    }

    #[test]
    fn an_agents_diff_needs_no_headers() {
        assert_eq!(outline("-a\n+b"), ["[] 0/0:a 0/0:b"]);
        let two =
            "--- /dev/null\n+++ /x\n@@ -0,0 +1 @@\n+a\n--- /y\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n";
        assert_eq!(outline(two), ["/x[] 0/1:a", "/y[] 1/0:b"]);
    }
}
