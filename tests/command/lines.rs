//! The classification of input lines: no row is lost, and no other line becomes one.

use crate::run_command;

/// Asserts the output's header and each row's cells, which `expected` has without the added columns.
#[track_caller]
fn assert_rows(arguments: &str, input: &str, expected: &str) {
    let outcome = run_command(&format!("{arguments} --screening off"), input);
    assert!(outcome.succeeded, "{input:?}: {}", outcome.messages);
    let delimiter = outcome.output.split_once("fitted").unwrap().0.chars().last().unwrap();
    let remove_added_cells = |line: &str| {
        let has_added_cells = line.ends_with("outlier") || line.ends_with("false");
        format!("{}\n", if has_added_cells { line.rsplitn(4, delimiter).last().unwrap() } else { line })
    };
    assert_eq!(outcome.output.lines().map(remove_added_cells).collect::<String>(), expected);
}

#[test]
fn keeps_every_row_unchanged() {
    for (arguments, input) in [
        ("-y y --missing ND", "id,y\nA,ND\nB,ND\nC,1\nD,2\nE,3\n"),
        ("-y 2 --missing ND", "id,y\nA,ND\nB,ND\nC,1\nD,2\nE,3\n"),
        ("-y y", "id,y\nA,NA\nB,\nC,1\n"),
        ("-y y", "id,y\nA,1\n#2,2\n% Fat,3\n// x,\nB,4\n"),
        ("-y 2", "id,y\n#1,1\n#2,2\n#3,3\n"),
        ("-x t -y y", "t,y,note\n1,2,\"Big\" pump\n2,3,\"a \"\"b\"\"\"\n3,4, 5\" pipe \n4,\"5\",\"\"\n"),
        ("-x t -y 3", "site,t,\"level\n(m)\"\n\"Old\nMill\",1,2\nWeir,2,3\n"),
        ("-x 2 -y 3", "site,t,\"level\n(m)\"\n\"Old\nMill\",1,2\n\"#2\nMill\",2,3\n"),
        ("-x t -y 2", "t,1,2\n0,5.1,7\n1,5.2,8\n"),
        ("-y 1 --header 1", ",0,1\n0,5.1,7\n1,5.2,8\n"),
        ("-y 410", "t,400,410\n0,5.1,7\n1,5.2,8\n"),
    ] {
        assert_rows(arguments, input, input);
    }
}

#[test]
fn finds_the_header_and_the_rows() {
    let headless = "0,15.0,\n1,15.1,\n2,15.2,7\n3,15.3,7\n";
    assert_rows("-x 1 -y 2", headless, &format!("column1,column2,column3\n{headless}"));
    assert_rows("-x 1 -y 2", ",15.0\n1,\n2,15.2\n", "column1,column2\n,15.0\n1,\n2,15.2\n");
    for input in [
        "Latitude,52.1\nLongitude,4.3\n\nt,y\n1,2\n2,3\n",
        "Gauge 7,\nt,y\n,mm\n1,2\n#1.5,9\n2,3\n,\nEnd of file,\n",
        "t,y\n1,2\n2,3\n(2 rows)\n",
    ] {
        assert_rows("-x t -y y", input, "t,y\n1,2\n2,3\n");
        assert_rows("-x 1 -y 2", input, "t,y\n1,2\n2,3\n");
    }
    assert_rows("-x t -y y", "1,2\nt,y\n2,3\n", "t,y\n1,2\n2,3\n");
    assert_rows("-y y --header 1-2", "y\nm\n1\n2\n", "y\n1\n2\n");
    assert_rows("-y y", "site,y\nA,1\nB,2\n>>>End<<<\n", "site,y\nA,1\nB,2\n");
    for arguments in ["-x t -y y", "-x 1 -y 2"] {
        assert_rows(arguments, "# t y\n0.0\t1.5\n1.0\t2.5\n", "t\ty\n0.0\t1.5\n1.0\t2.5\n");
    }
    let (names, row) = ("t,n,a,b,c,d,e,f\n", "2024-05-13 00:00:00,0,1,2,3,4,5,6\n");
    let toa5 = format!(
        "TOA5,Meadow,CR1000,1111,Std.32,CPU:m,2222,Hourly\n{names}TS,RN,V,V,mm,V,V,V\n,,Avg,Avg,Tot,Avg,Avg,Avg\n{row}"
    );
    assert_rows("-x 1 -y 4", &toa5, &format!("{names}{row}"));
}

#[test]
fn refuses_what_may_be_a_row() {
    for (arguments, input, expected) in [
        ("-x t -y y", "t,y\n0,<0.5\n1,2\n2,3\n", "line 2, column \"y\": \"<0.5\""),
        ("-x t -y y", "t,y\n0,ERR\n1,2\n2,3\n", "line 2, column \"y\": \"ERR\""),
        ("-y y", "t,y\n0,ERR\n1,2\n2,3\n", "line 2, column \"y\": \"ERR\""),
        ("-x 1 -y 2", "0,ERR\n1,2\n2,3\n", "line 1: \"0,ERR\" is ambiguous"),
        ("-y y", "id,y\nA,ERR\nB,2\nC,3\n", "line 2: \"A,ERR\" is ambiguous"),
        ("-y y", "y\nERR\n2\n3\n", "give --header 1-2"),
        ("-y y", "id,y\nA,1\n#2,ERR\nC,3\n", "line 3, column \"y\""),
        ("-y 2", "t,1,2\n0,5.1,7\n1,5.2,8\n", "give --header 1 or --header none"),
        ("-y 1", ",0,1\n0,5.1,7\n1,5.2,8\n", "give --header 1 or --header none"),
        ("-x t -y y", "t,y\n1,2\n2,3\n3,4.x.\n", "line 4, column \"y\""),
        ("-x t -y y", "t,y\n2024-05-13,2\n2024-05-14,3\n2024-0\n", "line 4, column \"t\""),
        ("-x t -y y", "t,y\n1,2\nrestart\n2,3\n", "line 3, column \"t\""),
    ] {
        run_command(arguments, input).assert_failure(expected);
    }
}

#[test]
fn summary_counts_each_class_and_shows_its_first_line() {
    let outcome = run_command("-x t -y y", "Gauge\n\nt,y\ns,m\n1,2\n# a\n# b\n2,3\nEnd\n");
    let expected = "input: 1 preamble line, at line 1: \"Gauge\"\ninput: 1 header line, at line 3: \"t,y\"\n\
                    input: 1 units line, at line 4: \"s,m\"\ninput: 2 comment lines, from line 6: \"# a\"\n\
                    input: 1 blank line, at line 2: \"\"\ninput: 1 footer line, at line 9: \"End\"\n";
    outcome.assert_message(expected);
}
