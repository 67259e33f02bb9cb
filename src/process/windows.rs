//! Process trees on Windows: each runner is in a job object, which the system ends when its handle closes.

use std::io::{Error, ErrorKind, Result};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::sync::Arc;
use tokio::process::{Child, Command};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread,
    THREAD_SUSPEND_RESUME,
};

/// A `.cmd` shim cannot find its program without the first two, and `HOME` is spelled `USERPROFILE`.
pub const ALSO_INHERITED: &[&str] = &["PATHEXT", "ComSpec", "USERPROFILE"];

/// The system closes our handles however we end, so there is nothing to watch.
pub struct Watchdog;

impl Watchdog {
    pub fn new(_scratch: &Path) -> Self {
        Self
    }
}

/// Dropping it kills the job.
pub struct Tree {
    _job: OwnedHandle,
}

impl Tree {
    /// Nothing can leave the job, so closing it is enough.
    pub async fn kill_tree(self) {}
}

/// The process starts suspended, so that it can start nothing outside the job. Its own process group keeps the
/// console's Ctrl-C from it. The standard library quotes the arguments of a `.cmd` or `.bat` file.
pub fn spawn(command: &mut Command, _watchdog: &Arc<Watchdog>) -> Result<(Child, Tree)> {
    let job = new_job()?;
    let mut child = command
        .creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW)
        .spawn()?;
    if let Err(error) = enlist(&child, &job) {
        let _ = child.start_kill();
        return Err(error);
    }
    Ok((child, Tree { _job: job }))
}

fn new_job() -> Result<OwnedHandle> {
    // SAFETY: null asks for default security and no name. `limits` is plain data, and outlives the call.
    unsafe {
        let job = own(CreateJobObjectW(std::ptr::null(), std::ptr::null()))?;
        let mut limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = std::mem::zeroed();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (
            JobObjectExtendedLimitInformation,
            size_of_val(&limits) as u32,
        );
        check(
            SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size)
                != 0,
        )?;
        Ok(job)
    }
}

/// Puts the child in the job, and lets its only thread run.
fn enlist(child: &Child, job: &OwnedHandle) -> Result<()> {
    let (id, process) = child
        .id()
        .zip(child.raw_handle())
        .ok_or(ErrorKind::NotFound)?;
    // SAFETY: every handle is open for the whole block, and `entry` is plain data that states its own size.
    unsafe {
        check(AssignProcessToJobObject(job.as_raw_handle(), process) != 0)?;
        let threads = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        let mut entry = THREADENTRY32 {
            dwSize: size_of::<THREADENTRY32>() as u32,
            ..std::mem::zeroed()
        };
        check(Thread32First(threads.as_raw_handle(), &mut entry) != 0)?;
        while entry.th32OwnerProcessID != id {
            check(Thread32Next(threads.as_raw_handle(), &mut entry) != 0)?;
        }
        let thread = own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        check(ResumeThread(thread.as_raw_handle()) != u32::MAX)
    }
}

/// # Safety
/// `handle` was just returned by the system, and nothing else owns it.
unsafe fn own(handle: HANDLE) -> Result<OwnedHandle> {
    check(!handle.is_null() && handle != INVALID_HANDLE_VALUE)?;
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn check(succeeded: bool) -> Result<()> {
    if succeeded {
        Ok(())
    } else {
        Err(Error::last_os_error())
    }
}

/// The temporary folder is already the user's own.
pub fn private<'a, 'b, 'c>(
    folder: &'a mut tempfile::Builder<'b, 'c>,
) -> &'a mut tempfile::Builder<'b, 'c> {
    folder
}

pub fn open_file_limit() -> Option<u64> {
    None
}

/// Not counted here, so adaptive threads go by the whole machine's load.
pub fn cpu_time() -> std::time::Duration {
    std::time::Duration::ZERO
}
