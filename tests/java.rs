//! METEOR and SPICE, through their Java programs.

use std::process::Command;

use crate::{
    program::{Run, bundled_photos, number, program, read_json},
    testing::{project, shared, skip},
};

fn evaluate() -> Command {
    let mut command = program("evaluate --json");
    command.arg(bundled_photos());
    command
}

/// Writes a shell script named `java`, and returns its path.
#[cfg(unix)]
fn fake_java(folder: &crate::sandbox::Sandbox, script: &str) -> std::path::PathBuf {
    use std::{fs, os::unix::fs::PermissionsExt};
    folder.write("java", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(folder.path("java"), fs::Permissions::from_mode(0o755)).unwrap();
    folder.path("java")
}

#[test]
fn meteor_is_pycocoevalcaps() {
    let Some(jar) = std::env::var_os("BOUSTRO_METEOR") else {
        return skip("BOUSTRO_METEOR does not name meteor-1.5.jar");
    };
    let Some(metrics) = shared("reference/metrics") else { return };
    let mut score = program("score --json --captions");
    score.arg(metrics.join("captions_val2014.json")).arg(metrics.join("fakecap_results.json"));
    let ours = number(&score.arg("--meteor").arg(jar).json()["METEOR"]);
    let expected = read_json(&metrics.join("fakecap_expected.json"));
    assert!((ours - number(&expected["overall"]["METEOR"])).abs() < 1e-4, "{ours}");
}

#[test]
fn without_the_tools_their_names_are_never_printed() {
    let report = evaluate().json();
    assert!(report.get("METEOR").is_none() && report.get("SPICE").is_none());
    evaluate().words("--meteor missing.jar").fails_with("missing.jar: there is no such file");
    evaluate()
        .env("PATH", "")
        .arg("--spice")
        .arg(project("Cargo.toml"))
        .fails_with("SPICE needs Java");
}

/// SPICE needs Stanford CoreNLP, so a script stands in for Java here.
#[test]
#[cfg(unix)]
fn spice_gets_tokenised_captions_and_its_scores_are_averaged() {
    use serde_json::{Value, json};
    let folder = crate::sandbox::Sandbox::new();
    let scores = (0..19)
        .map(|id| json!({ "image_id": id, "scores": { "All": { "f": f64::from(id) / 32.0 } } }));
    folder.write("scores.json", scores.collect::<Value>().to_string());
    let java = fake_java(&folder, r#"cd "${0%/*}" && cp "$6" given.json && cp scores.json "$8""#);

    let path = format!("{}:{}", folder.root().display(), std::env::var("PATH").unwrap());
    assert_eq!(evaluate().env("PATH", &path).arg("--spice").arg(&java).json()["SPICE"], 9.0 / 32.0);
    let given = folder.json("given.json");
    let reference = given[18]["refs"][0].as_str().unwrap();
    assert!(
        reference.len() > 9 && !reference.contains(|c: char| c == '.' || c.is_uppercase()),
        "{reference}"
    );

    // The script does not speak METEOR's protocol. That failure costs no other score.
    let mut both = evaluate();
    both.env("PATH", &path).arg("--meteor").arg(&java).arg("--spice").arg(&java);
    let output = both.output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["SPICE"]), (Some(1), &(9.0 / 32.0).into()));
    assert!(report["CIDEr"].is_f64() && report["errors"]["METEOR"].is_string(), "{report}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("METEOR failed"));
}

#[test]
#[cfg(unix)]
fn spice_checks_java_and_corenlp_before_the_work() {
    use std::{fs, io::Write};
    let folder = crate::sandbox::Sandbox::new();
    let jar = folder.path("spice.jar");
    let mut archive = zip::ZipWriter::new(fs::File::create(&jar).unwrap());
    archive.start_file("META-INF/MANIFEST.MF", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"Class-Path: lib/ejml.jar lib/stanford-core\r\n nlp-3.6.0.jar\r\n").unwrap();
    archive.finish().unwrap();
    let refusal = |version: &str| {
        fake_java(&folder, &format!("echo 'openjdk version \"{version}\"' >&2"));
        // The model does not exist, so any other message shows that the work had not begun.
        evaluate().env("PATH", folder.root()).words("--model absent --spice").arg(&jar).fails()
    };
    let (new, old) = (refusal("17.0.2"), refusal("1.8.0_101"));
    assert!(new.contains("script engine, which Java 17 no longer has"), "{new}");
    assert!(
        old.contains("lib/stanford-corenlp-3.6.0.jar is not beside it") && !old.contains("engine")
    );
}
