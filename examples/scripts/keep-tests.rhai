// Asks a person before a job lands that deletes, renames or shortens a file of tests.
//
//   [policies]
//   gate = "keep-tests"

const FOLDERS = ["test", "tests", "spec", "__tests__"];
const MARKS = ["_test.", ".test.", "_spec.", ".spec.", "Test.", "Tests."];

fn is_test(path) {
    let parts = path.split("/");
    let name = parts.pop();
    FOLDERS.some(|folder| folder in parts)
        || name.starts_with("test_")
        || name.starts_with("tests.")
        || MARKS.some(|mark| mark in name)
}

fn gate(change, ctx) {
    for path in change.shortened {
        if is_test(path) {
            return ask(`it cuts ${path}`);
        }
    }
    land("it cuts no file of tests")
}

fn deleting(path) {
    gate(sample_change([path], #{ shortened: [path] }), sample_ctx()).answer
}

fn test_deleting_tests_needs_a_person() {
    for path in ["tests/login.rs", "app/test_login.py", "login_test.go", "src/login.spec.ts"] {
        assert_eq(deleting(path), "ask");
    }
}

fn test_other_changes_land() {
    assert_eq(deleting("src/latest.rs"), "land");
    assert_eq(gate(sample_change(["tests/login.rs"]), sample_ctx()).answer, "land");
}
