//! Writes files through temporary copies, so that an error or a signal leaves each file as it was.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::destination::{Destination, describe_failure};
use crate::signals;

/// The paths that a signal must remove. The lock is held during a commit, so a signal waits for its end.
static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_temporary_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub enum Output {
    /// `None` once the reader has closed the pipe, as `head` does. That is not an error.
    Stream(Option<Box<dyn Write>>),
    Staged(StagedFile),
}

impl Output {
    /// A file is staged until [`commit_outputs`].
    pub fn create(destination: Destination) -> Result<Self> {
        match &destination {
            Destination::File(path) => {
                StagedFile::create(path).map(Self::Staged).with_context(|| describe_failure(path))
            }
            _ => Self::open_unstaged(&destination),
        }
    }

    pub fn open_unstaged(destination: &Destination) -> Result<Self> {
        Ok(Self::Stream(Some(destination.open_writer()?)))
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Stream(None))
    }

    /// Writes and flushes.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Staged(file) => file.copy.write_all(bytes).with_context(|| describe_failure(&file.path))?,
            Self::Stream(Some(stream)) => match stream.write_all(bytes).and_then(|()| stream.flush()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => *self = Self::Stream(None),
                result => result?,
            },
            Self::Stream(None) => {}
        }
        Ok(())
    }
}

pub fn commit_outputs(outputs: Vec<Output>) -> Result<()> {
    let _lock = lock_temporary_paths();
    let mut files: Vec<StagedFile> = outputs
        .into_iter()
        .filter_map(|output| if let Output::Staged(file) = output { Some(file) } else { None })
        .collect();
    // Copying is likelier to fail than renaming, so it comes first.
    files.sort_by_cached_key(StagedFile::can_rename);
    files.into_iter().try_for_each(|file| {
        let failure = describe_failure(&file.path);
        file.commit_copy().context(failure)
    })
}

pub struct StagedFile {
    path: PathBuf,
    /// The file to replace, opened for writing.
    existing: Option<File>,
    copy: NamedTempFile,
}

impl StagedFile {
    fn create(path: &Path) -> Result<Self> {
        let mut temporary_paths = lock_temporary_paths();
        if temporary_paths.is_empty() {
            signals::install_handler(|status| {
                let paths = lock_temporary_paths();
                paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
                std::process::exit(status);
            })?;
        }
        let existing = path.exists().then(|| OpenOptions::new().write(true).open(path)).transpose()?;
        let directory = path.parent().unwrap_or(path);
        let copy = match existing {
            // This copy is private, since the file may be. Its directory need not be writable.
            Some(_) => NamedTempFile::new_in(directory).or_else(|_| NamedTempFile::new())?,
            None => tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?,
        };
        temporary_paths.push(copy.path().to_owned());
        Ok(Self { path: path.to_owned(), existing, copy })
    }

    fn can_rename(&self) -> bool {
        self.existing.as_ref().is_none_or(|existing| {
            self.copy.path().parent() == self.path.parent()
                && has_same_metadata(existing, self.copy.as_file()).unwrap_or(false)
        })
    }

    fn commit_copy(self) -> io::Result<()> {
        let can_rename = self.can_rename();
        let Self { path, existing, mut copy } = self;
        let Some(mut existing) = existing else {
            return copy.persist(path).map(drop).map_err(|failure| failure.error);
        };
        if can_rename {
            copy.as_file().set_permissions(existing.metadata()?.permissions())?;
            // A file that is a mount point cannot be renamed over.
            let Err(failure) = copy.persist(path) else { return Ok(()) };
            copy = failure.file;
        }
        overwrite_file(&mut existing, copy.as_file_mut())
    }
}

/// Extends `target` before it overwrites any byte, so a full disk leaves the old content whole.
fn overwrite_file(target: &mut File, source: &mut File) -> io::Result<()> {
    let (old_length, new_length) = (target.metadata()?.len(), source.metadata()?.len());
    let mut copy_range = |start: u64, length: u64| {
        source.seek(SeekFrom::Start(start))?;
        target.seek(SeekFrom::Start(start))?;
        io::copy(&mut Read::take(&*source, length), target)
    };
    let result =
        copy_range(old_length, new_length.saturating_sub(old_length)).and_then(|_| copy_range(0, old_length));
    target.set_len(if result.is_ok() { new_length } else { old_length })?;
    result.map(drop)
}

/// Whether `copy` has the owner and the extended attributes, ACL included, of a file that has one link.
#[cfg(target_os = "linux")]
fn has_same_metadata(existing: &File, copy: &File) -> io::Result<bool> {
    use std::collections::BTreeMap;
    use std::os::unix::fs::MetadataExt;

    use xattr::FileExt;

    let read_metadata = |file: &File| -> io::Result<_> {
        let metadata = file.metadata()?;
        let attributes = file.list_xattr()?.map(|name| Ok((name.clone(), file.get_xattr(name)?)));
        Ok((
            metadata.nlink(),
            metadata.uid(),
            metadata.gid(),
            attributes.collect::<io::Result<BTreeMap<_, _>>>()?,
        ))
    };
    Ok(read_metadata(existing)? == read_metadata(copy)?)
}

/// Other systems keep ACLs apart from extended attributes, so files are always overwritten in place.
#[cfg(not(target_os = "linux"))]
fn has_same_metadata(_: &File, _: &File) -> io::Result<bool> {
    Ok(false)
}
