//! What an output path refers to.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

/// The limit of Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

#[derive(PartialEq)]
pub enum Destination {
    StandardOutput,
    StandardError,
    /// A device, a pipe or an open descriptor. It is appended to, and never replaced.
    Stream(PathBuf),
    /// The path has no symbolic links.
    File(PathBuf),
}

pub fn describe_failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// `None` unless it is a regular file. Opening a named pipe could block.
fn open_handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn is_regular_file(handle: &Handle) -> bool {
    handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file())
}

impl Destination {
    pub fn new(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(Self::StandardOutput) };
        Self::resolve_path(path).with_context(|| describe_failure(path))
    }

    fn resolve_path(requested: &Path) -> Result<Self> {
        let mut path = std::path::absolute(requested)?;
        for _ in 0..MAX_SYMLINK_DEPTH {
            ensure!(!path.is_dir() && !requested.to_string_lossy().ends_with('/'), "it is a directory");
            let (directory, name) = path.parent().zip(path.file_name()).context("it is a directory")?;
            let directory = fs::canonicalize(directory)?;
            if directory == Path::new("/dev/fd")
                || directory.starts_with("/proc") && directory.ends_with("fd")
            {
                return Ok(match name.to_str() {
                    Some("1") => Self::StandardOutput,
                    Some("2") => Self::StandardError,
                    _ => Self::Stream(path),
                });
            }
            path = directory.join(name);
            match (fs::read_link(&path), fs::metadata(&path)) {
                (Ok(target), _) => path = directory.join(target),
                (_, Ok(existing)) if !existing.is_file() => return Ok(Self::Stream(path)),
                (_, Ok(existing)) if existing.permissions().readonly() => bail!("it is read-only"),
                _ => return Ok(Self::File(path)),
            }
        }
        bail!("its symbolic links form a loop")
    }

    fn get_handle(&self) -> Option<Handle> {
        match self {
            Self::StandardOutput => Handle::stdout().ok().filter(is_regular_file),
            Self::StandardError => Handle::stderr().ok().filter(is_regular_file),
            Self::Stream(path) | Self::File(path) => open_handle(path),
        }
    }

    /// Whether both are one file, under any of its names.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self == other || self.get_handle().is_some_and(|handle| Some(handle) == other.get_handle())
    }

    /// Whether it is the file that is read from `input`, which is standard input if `None` or `-`.
    pub fn is_input(&self, input: Option<&Path>) -> bool {
        let input =
            input.filter(|path| *path != Path::new("-")).map_or_else(|| Handle::stdin().ok(), open_handle);
        input.is_some() && input == self.get_handle()
    }

    /// Opens it for writing without staging. A file is truncated.
    pub fn open_writer(&self) -> Result<Box<dyn Write>> {
        Ok(match self {
            Self::StandardOutput => Box::new(io::stdout()),
            Self::StandardError => Box::new(io::stderr()),
            Self::Stream(path) => {
                Box::new(OpenOptions::new().append(true).open(path).with_context(|| describe_failure(path))?)
            }
            Self::File(path) => Box::new(File::create(path).with_context(|| describe_failure(path))?),
        })
    }
}
