//! Writing never loses or damages a file.

#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;

use crate::{create_command, generate_clean_file, run_command, run_in_directory, send_signal};

fn create_directory_with(names: &[&str]) -> TempDir {
    let directory = TempDir::new().unwrap();
    names.iter().for_each(|name| fs::write(directory.path().join(name), "precious\n".repeat(9000)).unwrap());
    fs::write(directory.path().join("in.csv"), generate_clean_file()).unwrap();
    directory
}

fn read_file(directory: &TempDir, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn appends_to_standard_output_under_any_name() {
    let table = run_command("-y level", generate_clean_file()).output;
    for name in ["-", "/dev/stdout", "/dev/fd/1"] {
        let directory = create_directory_with(&["log"]);
        let log = File::options().append(true).open(directory.path().join("log")).unwrap();
        assert!(
            create_command(&directory, &format!("in.csv -y level -o {name}"))
                .stdout(log)
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(read_file(&directory, "log"), "precious\n".repeat(9000) + &table);
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
    }
}

#[test]
fn preserves_links_owner_and_permissions() {
    let (directory, table) = (
        create_directory_with(&["linked", "owned", "locked"]),
        run_command("-y level", generate_clean_file()).output,
    );
    let path = |name: &str| directory.path().join(name);
    fs::hard_link(path("linked"), path("other")).unwrap();
    symlink("new", path("dangling")).unwrap();
    // Only root can give a file away.
    chown(path("owned"), Some(1234), Some(1234)).ok();
    fs::set_permissions(path("locked"), Permissions::from_mode(0o444)).unwrap();
    let owner = fs::metadata(path("owned")).unwrap().uid();
    for (name, seen_as) in [("linked", "other"), ("dangling", "new"), ("owned", "owned")] {
        assert!(run_in_directory(&directory, &format!("in.csv -y level -o {name}"), "").succeeded);
        assert_eq!(read_file(&directory, seen_as), table);
    }
    assert_eq!(fs::metadata(path("owned")).unwrap().uid(), owner);
    run_in_directory(&directory, "in.csv -y level -o locked", "").assert_failure("read-only");
}

#[test]
fn commits_plot_only_with_table() {
    let directory = create_directory_with(&["fit.svg"]);
    fs::hard_link(directory.path().join("fit.svg"), directory.path().join("twin")).unwrap();
    for (output, expected) in
        [("./fit.svg", "one file"), ("twin", "one file"), (".", "directory"), ("/dev/full", "space")]
    {
        if output != "/dev/full" || cfg!(target_os = "linux") {
            run_in_directory(&directory, &format!("in.csv -y level -o {output} --plot fit.svg"), "")
                .assert_failure(expected);
        }
        assert!(
            read_file(&directory, "fit.svg").starts_with("precious")
                && fs::read_dir(&directory).unwrap().count() == 3
        );
    }
}

#[test]
fn interrupt_removes_temporary_files() {
    let directory = create_directory_with(&["fit.svg"]);
    let rows: String = (0..50_000).map(|row| format!("{}\n", row % 17)).collect();
    fs::write(directory.path().join("in.csv"), format!("y\n{rows}")).unwrap();
    // Nothing reads its output, so it waits with the plot staged.
    let mut child =
        create_command(&directory, "in.csv -y y --plot fit.svg").stderr(Stdio::null()).spawn().unwrap();
    while fs::read_dir(&directory).unwrap().count() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
    send_signal("INT", child.id());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        read_file(&directory, "fit.svg").starts_with("precious")
            && fs::read_dir(&directory).unwrap().count() == 2
    );
}

#[test]
fn overwriting_the_input_keeps_its_other_lines() {
    let directory = TempDir::new().unwrap();
    let input = "\u{feff}Gauge 7\n\n# t,y\ns,m\n1,2\n# checked\n2,2\n# t,y\n3,2\nEnd of data\n";
    let expected = "\u{feff}Gauge 7\n\n# t,y,fitted,residual,outlier\ns,m\n1,2,2.0,0.0,false\n# checked\n2,2,2.0,0.0,false\n\
                    # t,y,fitted,residual,outlier\n3,2,2.0,0.0,false\nEnd of data\n";
    fs::write(directory.path().join("in.csv"), input).unwrap();
    fs::hard_link(directory.path().join("in.csv"), directory.path().join("link.csv")).unwrap();
    fs::write(directory.path().join("at.csv"), "t\n1\n").unwrap();
    for flags in ["--grid 5", "--at at.csv", "--live"] {
        assert!(
            !run_in_directory(&directory, &format!("in.csv -x t -y y -o link.csv {flags}"), "").succeeded
        );
        assert_eq!(read_file(&directory, "in.csv"), input);
    }
    run_in_directory(&directory, "in.csv -x t -y y -o link.csv", "").assert_message("1 footer line");
    assert_eq!(read_file(&directory, "in.csv"), expected);
    assert_eq!(run_in_directory(&directory, "in.csv -x t -y y", "").parse_numbers("fitted_2"), [2.0; 3]);
}

#[cfg(target_os = "linux")]
#[test]
fn overwriting_keeps_the_acl_and_extended_attributes() {
    let directory = create_directory_with(&["out.csv"]);
    let path = directory.path().join("out.csv");
    // Version 2, then a tag, permissions and an ID for the owner, user 1234, the group, the mask and others.
    let entries =
        [(1u16, 6u16, u32::MAX), (2, 6, 1234), (4, 0, u32::MAX), (16, 6, u32::MAX), (32, 0, u32::MAX)];
    let entries = entries
        .map(|(tag, mode, id)| [&tag.to_le_bytes()[..], &mode.to_le_bytes(), &id.to_le_bytes()].concat());
    let attributes = [
        ("user.origin", b"gauge 7".to_vec()),
        ("system.posix_acl_access", [vec![2, 0, 0, 0], entries.concat()].concat()),
    ];
    // The file system may support neither.
    let supported: Vec<_> =
        attributes.iter().filter(|(name, value)| xattr::set(&path, name, value).is_ok()).collect();
    assert!(run_in_directory(&directory, "in.csv -y level -o out.csv", "").succeeded);
    assert_eq!(read_file(&directory, "out.csv"), run_command("-y level", generate_clean_file()).output);
    for (name, value) in supported {
        assert_eq!(xattr::get(&path, name).unwrap().as_ref(), Some(value));
    }
}
