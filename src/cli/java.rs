//! METEOR and SPICE, which only their official Java programs may compute.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use boustro_core::{Error, InFile, Result, text::ptb};
use serde_json::{Value, json};

use super::output::warn;

#[derive(clap::Args)]
#[command(next_help_heading = "Java tools")]
pub struct JavaTools {
    /// Add METEOR, with meteor-1.5.jar; its data folder lies beside it.
    #[arg(long, value_name = "JAR")]
    meteor: Option<PathBuf>,
    /// Add SPICE, with spice-1.0.jar; its lib folder lies beside it.
    #[arg(long, value_name = "JAR")]
    spice: Option<PathBuf>,
}

/// A caption and its references, tokenised as pycocoevalcap does before it calls the tools.
struct Item {
    caption: String,
    references: Vec<String>,
}

/// The scores of the tools that worked. A tool that fails costs no other score.
#[derive(Default)]
pub struct JavaScores {
    pub scores: Vec<(&'static str, f64)>,
    pub failures: Vec<(&'static str, Error)>,
}

impl JavaScores {
    /// The command's result, once the scores have been written.
    pub fn status(&self) -> Result<()> {
        let Some(((_, last), earlier)) = self.failures.split_last() else { return Ok(()) };
        earlier.iter().for_each(|(_, error)| warn(error));
        Err(last.clone())
    }
}

/// The first Java without Nashorn, the script engine that SPICE writes its scores with.
const JAVA_WITHOUT_NASHORN: u32 = 15;

/// Runs a tool, given `java -jar` and a scratch folder.
type Protocol = fn(Command, &Path, &[Item]) -> io::Result<f64>;

impl JavaTools {
    fn chosen(&self) -> impl Iterator<Item = (&'static str, &PathBuf, Protocol)> {
        let tools: [(_, _, Protocol); 2] =
            [("METEOR", &self.meteor, meteor), ("SPICE", &self.spice, spice)];
        tools.into_iter().filter_map(|(name, jar, protocol)| Some((name, jar.as_ref()?, protocol)))
    }

    pub fn jars(&self) -> impl Iterator<Item = &PathBuf> {
        self.chosen().map(|(_, jar, _)| jar)
    }

    /// Fails now, rather than after a split has been captioned, if a tool cannot run.
    pub fn check(&self) -> Result<()> {
        self.jars().try_for_each(|jar| File::open(jar).map(drop).in_file(jar))?;
        let Some((name, ..)) = self.chosen().last() else { return Ok(()) };
        let version = java_version(name)?;
        self.spice.iter().try_for_each(|jar| check_spice(jar, version).in_file(jar))
    }

    /// Each chosen tool's name and overall score, for raw captions with their references.
    pub fn score<'a>(&self, captions: impl Iterator<Item = (&'a str, Vec<&'a str>)>) -> JavaScores {
        let mut all = JavaScores::default();
        if self.chosen().next().is_none() {
            return all;
        }
        let item = |(caption, references): (_, Vec<_>)| Item {
            caption: ptb::tokenize(caption),
            references: references.into_iter().map(ptb::tokenize).collect(),
        };
        let items: Vec<_> = captions.map(item).collect();
        for (name, jar, protocol) in self.chosen() {
            match run(name, jar, protocol, &items).in_file(jar) {
                Ok(score) => all.scores.push((name, score)),
                Err(error) => all.failures.push((name, error)),
            }
        }
        all
    }
}

/// Java's major version, if it states one: 8 for `version "1.8.0"`, and 17 for `version "17.0.2"`.
fn java_version(tool: &str) -> Result<Option<u32>> {
    let output = Command::new("java").arg("-version").output().map_err(|error| {
        let reason = match error.kind() {
            ErrorKind::NotFound => "is not on the PATH".to_owned(),
            _ => format!("could not be started ({error})"),
        };
        Error::new(format!("{tool} needs Java, which {reason}"), "Install a Java runtime")
    })?;
    let said = String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
    Ok(said.split_once("version \"").and_then(|(_, version)| {
        let version = version.strip_prefix("1.").unwrap_or(version);
        version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }))
}

/// SPICE is distributed without Stanford CoreNLP, and was written for Java 8.
fn check_spice(jar: &Path, java_version: Option<u32>) -> Result<()> {
    let libraries = class_path(jar).unwrap_or_default();
    let is_missing = |library: &&String| {
        library.contains("corenlp") && !jar.parent().unwrap_or(jar).join(library).is_file()
    };
    let missing: Vec<_> = libraries.iter().filter(is_missing).map(String::as_str).collect();
    let has_own_engine = libraries.iter().any(|library| library.contains("nashorn"));
    let (mut causes, mut remedies) = (Vec::new(), Vec::new());
    if let Some(version) = java_version.filter(|&at| at >= JAVA_WITHOUT_NASHORN && !has_own_engine)
    {
        causes.push(format!("Java's script engine, which Java {version} no longer has"));
        remedies.push("Put a Java from 8 to 14 first on the PATH");
    }
    if !missing.is_empty() {
        let (names, verb) = (missing.join(" and "), if missing.len() == 1 { "is" } else { "are" });
        causes.push(format!("Stanford CoreNLP, and {names} {verb} not beside it"));
        remedies
            .push("Copy CoreNLP's two jars there; SPICE's get_stanford_models.sh downloads them");
    }
    if causes.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("SPICE needs {}", causes.join("; it also needs ")), remedies.join(". ")))
}

/// The libraries that a jar's manifest names, relative to its folder.
fn class_path(jar: &Path) -> Option<Vec<String>> {
    let mut archive = zip::ZipArchive::new(File::open(jar).ok()?).ok()?;
    let mut manifest = String::new();
    let entry = archive.by_name("META-INF/MANIFEST.MF").ok()?;
    entry.take(1 << 20).read_to_string(&mut manifest).ok()?;
    // A line that starts with a space continues the one before it.
    let manifest = manifest.replace('\r', "").replace("\n ", "");
    let libraries = manifest.lines().find_map(|line| line.strip_prefix("Class-Path:"))?;
    Some(libraries.split_whitespace().map(str::to_owned).collect())
}

fn run(name: &str, jar: &Path, protocol: Protocol, items: &[Item]) -> Result<f64> {
    let scratch = tempfile::tempdir()?;
    let log = scratch.path().join("errors.txt");
    let mut java = Command::new("java");
    java.args(["-Xmx8G", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-jar"])
        .arg(std::path::absolute(jar)?)
        .stderr(File::create(&log)?);
    protocol(java, scratch.path(), items).map_err(|error| {
        // A Java stack trace gives the first cause last.
        let said = fs::read_to_string(&log).unwrap_or_default();
        let is_fault = |line: &&str| {
            !line.starts_with(char::is_whitespace)
                && (line.contains("Error") || line.contains("Exception"))
        };
        let line = said.lines().rfind(is_fault).or(said.lines().last());
        let reason = line.map_or(error.to_string(), str::to_owned);
        Error::new(
            format!("{name} failed ({reason})"),
            "Name the official jar, with the files that come with it beside it",
        )
    })
}

/// A `SCORE` line gives each image's statistics; `EVAL` on them gives each score, then the overall one.
fn meteor(mut java: Command, _: &Path, items: &[Item]) -> io::Result<f64> {
    java.args(["-", "-", "-stdio", "-l", "en", "-norm"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = java.spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let mut lines = BufReader::new(output).lines();
    let mut ask = |question: String, answers: usize| {
        input.write_all((question + "\n").as_bytes())?;
        lines.nth(answers - 1).unwrap_or_else(|| Err(io::Error::other("it gave no answer")))
    };
    let mut converse = || {
        let mut statistics = "EVAL".to_owned();
        for Item { caption, references } in items {
            let fields = references.iter().chain([caption]);
            let fields = fields.map(|text| format!(" ||| {}", text.replace("|||", "")));
            let answer = ask(format!("SCORE{}", String::from_iter(fields)), 1)?;
            statistics += &format!(" ||| {}", answer.trim());
        }
        ask(statistics, items.len() + 1)?.trim().parse().map_err(io::Error::other)
    };
    let score = converse();
    child.kill()?;
    child.wait()?;
    score
}

/// The mean over the images of the F-score on all kinds of tuple.
fn spice(mut java: Command, scratch: &Path, items: &[Item]) -> io::Result<f64> {
    let [input, output] = ["in.json", "out.json"].map(|name| scratch.join(name));
    let entries = items
        .iter()
        .enumerate()
        .map(|(id, item)| json!({ "image_id": id, "test": item.caption, "refs": item.references }));
    fs::write(&input, entries.collect::<Value>().to_string())?;
    java.arg(&input).arg("-out").arg(&output).args(["-subset", "-silent"]);
    let status = java.stdout(Stdio::null()).status()?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    let results: Vec<Value> = serde_json::from_slice(&fs::read(output).map_err(io::Error::other)?)?;
    let scores: Vec<f64> =
        results.iter().filter_map(|result| result["scores"]["All"]["f"].as_f64()).collect();
    if scores.len() != items.len() {
        let cause = format!("it scored {} of {} images", scores.len(), items.len());
        return Err(io::Error::other(cause));
    }
    Ok(scores.iter().sum::<f64>() / scores.len() as f64)
}
