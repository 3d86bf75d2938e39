//! A call's lock on its device's workspace.

use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use crate::workspace::{State, Workspace};
use crate::{Device, Error, Result};

/// The workspace, unless it has been released. It is not used meanwhile.
pub struct Hold<'a>(Option<MutexGuard<'a, Workspace>>);

impl<'a> Hold<'a> {
    /// Waits for the lock, and then for any launches whose faults are not this thread's scope's to report.
    pub fn take(device: &'a Device, is_captured: bool) -> Result<Self> {
        let mut workspace = device.workspace()?;
        if is_captured && device.managed().is_wiping() {
            return Err(Error::in_capture("the wiping of the device's scratch"));
        }
        let is_own = |verdict| device.scope().is_some_and(|scope| scope.owns(verdict)) && !is_captured;
        if workspace.verdict.as_ref().is_some_and(|verdict| !is_own(verdict) || workspace.state != State::Clean) {
            workspace.settle(device.managed())?;
        }
        Ok(Self(Some(workspace)))
    }

    pub fn release(&mut self) {
        self.0 = None;
    }

    pub fn is_held(&self) -> bool {
        self.0.is_some()
    }
}

impl Deref for Hold<'_> {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        self.0.as_ref().expect("a plan does not go on without the workspace")
    }
}

impl DerefMut for Hold<'_> {
    fn deref_mut(&mut self) -> &mut Workspace {
        self.0.as_mut().expect("a plan does not go on without the workspace")
    }
}
