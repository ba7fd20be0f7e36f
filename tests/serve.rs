//! `boustro serve` as a process: what it prints, what it refuses, and a figure drawn through it.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::tempdir;

use crate::program::{Run, bundled_photos, program};

/// Kills the server if a test fails.
struct Served(Child);

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn serve(runs: &std::path::Path) -> Command {
    let mut command = program("serve --device cpu --runs");
    command.arg(runs).env_remove("BOUSTRO_TOKEN").env_remove("SLURM_SUBMIT_HOST");
    command
}

#[test]
fn it_prints_its_address_and_the_token_only_there() {
    let folder = tempdir().unwrap();
    let log = folder.path().join("log");
    let mut command = serve(folder.path());
    command.arg(bundled_photos()).words("--port 0");
    command.stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap());
    let mut served = Served(command.spawn().unwrap());
    let mut lines = BufReader::new(served.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (address, ssh) = (lines.next().unwrap(), lines.next().unwrap());
    let rest = address.strip_prefix("http://127.0.0.1:").unwrap();
    let (port, token) = rest.split_once("/#token=").unwrap();
    assert_eq!(token.len(), 32);
    assert!(ssh.starts_with(&format!("ssh -N -L {port}:127.0.0.1:{port} ")), "{ssh}");
    serve(folder.path()).args(["--port", port]).fails_with("another program listens");

    #[cfg(feature = "gui")]
    {
        let figure = folder.path().join("figure.svg");
        let draw = |address: &str| {
            let mut command = program("figure --image cows.jpg --connect");
            command.arg(address).arg("--out").arg(&figure);
            command
        };
        let refusal = draw(&format!("{address}0")).fails();
        assert!(refusal.contains("token is wrong") && !refusal.contains(token), "{refusal}");
        draw(&address).succeeds();
        assert!(fs::read_to_string(&figure).unwrap().contains("References for cows.jpg"));
    }
    #[cfg(unix)]
    {
        Command::new("kill").arg(served.0.id().to_string()).succeeds();
        assert!(served.0.wait().unwrap().success());
    }
    let log = fs::read_to_string(log).unwrap();
    assert!(!log.contains(token) && !log.contains("not encrypted"), "{log}");
}

#[test]
fn it_refuses_data_outside_its_root_and_a_weak_token() {
    let folder = tempdir().unwrap();
    let mut outside = serve(folder.path());
    outside.arg(bundled_photos()).words("--port 0 --root").arg(folder.path());
    outside.fails_with("outside the folders");
    serve(folder.path()).env("BOUSTRO_TOKEN", "secret").fails_with("16 or more");
}
