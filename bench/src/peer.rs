//! The C++ peer, run as a co-process. `peer/main.cu` describes the protocol.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::Result;
use crate::row::{Check, Measurement};

/// The peer program. It starts at first use, and afresh after an error, which may have ruined its CUDA context.
pub struct Peer {
    program: PathBuf,
    process: Option<Process>,
}

impl Peer {
    /// The program named `peer` in this executable's folder.
    pub fn beside_executable() -> Result<Self> {
        let name = format!("peer{}", std::env::consts::EXE_SUFFIX);
        Ok(Self { program: std::env::current_exe()?.with_file_name(name), process: None })
    }

    /// The card's name and the version of CCCL.
    pub fn describe(&mut self) -> Result<String> {
        self.with_process(|process| Ok(process.greeting.clone()))
    }

    /// Runs one case on `n` items, with the settings of a shape.
    pub fn measure(&mut self, case: &str, n: usize, shape: &str) -> Result<Measurement> {
        self.with_process(|process| {
            writeln!(process.child.stdin.as_mut().expect("stdin is piped"), "{case} {n} {shape}")?;
            parse_answer(&process.read_line()?)
        })
    }

    fn with_process<T>(&mut self, action: impl FnOnce(&mut Process) -> Result<T>) -> Result<T> {
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        let value = action(&mut process)?;
        self.process = Some(process);
        Ok(value)
    }

    fn start(&self) -> Result<Process> {
        let mut child = Command::new(&self.program)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot start {}: {error}", self.program.display()))?;
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let mut process = Process { child, answers, greeting: String::new() };
        process.greeting = process.read_line()?;
        Ok(process)
    }
}

struct Process {
    child: Child,
    answers: BufReader<ChildStdout>,
    greeting: String,
}

impl Process {
    fn read_line(&mut self) -> Result<String> {
        let line = (&mut self.answers).lines().next().ok_or("the peer has stopped")??;
        match line.strip_prefix("error ") {
            Some(message) => Err(format!("peer: {message}").into()),
            None => Ok(line),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes the peer's input first, which ends it.
        if let Err(error) = self.child.wait() {
            eprintln!("cannot wait for the peer: {error}");
        }
    }
}

fn parse_answer(line: &str) -> Result<Measurement> {
    let (time, value) = line.split_once(' ').ok_or_else(|| format!("the peer answered `{line}`"))?;
    let check = value.parse().map(Check::Exact).or_else(|_| value.parse().map(Check::Approximate))?;
    Ok(Measurement { microseconds: time.parse()?, check })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_exact_or_approximate() {
        assert!(matches!(parse_answer("2.5e+02 18446744073709551615").unwrap().check, Check::Exact(u64::MAX)));
        assert!(matches!(parse_answer("2.5e+02 4.0e+00").unwrap().check, Check::Approximate(4.0)));
        assert!(parse_answer("2.5e+02").is_err());
    }
}
