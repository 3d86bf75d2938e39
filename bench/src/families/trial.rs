//! What a case works with: its size and shape, its inputs, its clock and its checksums. `peer/inputs.cuh` has the same.

use devvec::prelude::*;
use devvec::{DeviceSegments, View, ViewMut};

use super::{Numeric, Operation, Sample};
use crate::bench::Bench;
use crate::kernels::recipe::{self, Format, Pattern};
use crate::timing::Clock;
use crate::{Result, data, kernels};

/// Whether an input is sorted.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    Rising,
    Falling,
}

/// An input. Different streams give independent words.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub pattern: Pattern,
    pub stream: u64,
    pub parameter: usize,
    pub order: Order,
}

impl Recipe {
    pub const UNIFORM: Self = Self::new(Pattern::Uniform, 0, 0);

    pub const fn new(pattern: Pattern, stream: u64, parameter: usize) -> Self {
        Self { pattern, stream, parameter, order: Order::Any }
    }

    pub fn ordered(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The recipe for a distribution of keys.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "uniform" => Self::UNIFORM,
            "skewed" => Self::new(Pattern::SparseBits, 0, 0),
            "few" => Self::new(Pattern::Few, 0, 16),
            "narrow" => Self::new(Pattern::Below, 0, 1 << 20),
            "sorted" => Self::UNIFORM.ordered(Order::Rising),
            "reversed" => Self::UNIFORM.ordered(Order::Falling),
            _ => return Err(format!("no distribution is named {name}").into()),
        })
    }
}

/// Segments as a call takes them.
pub enum Segments {
    Checked(DeviceSegments),
    /// Offsets that each call checks, and so waits.
    Unchecked(DeviceVec<u32>),
}

impl Segments {
    pub fn count(&self) -> usize {
        match self {
            Self::Checked(segments) => segments.len(),
            Self::Unchecked(offsets) => offsets.len() - 1,
        }
    }

    pub fn clock(&self) -> Clock {
        if matches!(self, Self::Checked(_)) { Clock::Device } else { Clock::Wall }
    }
}

/// One run of a case.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub bench: &'a Bench,
    pub n: usize,
    /// Settings such as `run=16`, with spaces between them.
    pub shape: &'a str,
}

impl<'a> Trial<'a> {
    pub fn word(self, name: &str) -> Result<&'a str> {
        let value = self.shape.split(' ').find_map(|setting| setting.strip_prefix(name)?.strip_prefix('='));
        Ok(value.ok_or_else(|| format!("the case needs the setting {name}"))?)
    }

    pub fn number(self, name: &str) -> Result<usize> {
        Ok(self.word(name)?.parse()?)
    }

    pub fn output<T: Sample>(self, len: usize) -> Result<DeviceVec<T>> {
        self.bench.filled(len, T::default())
    }

    pub fn make<T: Sample>(self, len: usize, recipe: Recipe) -> Result<DeviceVec<T>> {
        let mut items = self.output::<T>(len)?;
        // SAFETY: the vector has so many bytes, and a `Sample` takes the bits that its recipes make.
        unsafe { self.write(items.as_mut_ptr().cast(), len * size_of::<T>(), T::FORMAT, recipe) }?;
        Ok(items)
    }

    /// # Safety
    /// So many bytes of the device's memory at `start` are free to be written, and are aligned for the format.
    unsafe fn write(self, start: *mut u8, bytes: usize, format: Format, recipe: Recipe) -> Result<()> {
        let (device, len) = (&self.bench.device, bytes / format.bytes as usize);
        let Recipe { pattern, stream, parameter, order } = recipe;
        let mut words = recipe::words(device, pattern, stream, parameter, len, self.n)?;
        match order {
            Order::Any => {}
            Order::Rising => words.sort()?,
            Order::Falling => words.sort_descending()?,
        }
        // SAFETY: the caller lends the memory, and later calls on it follow on the same stream.
        Ok(unsafe {
            match format.bytes {
                1 => recipe::encode::<u8>(&words, pattern, format, &mut ViewMut::from_raw_parts(device, start, len)?),
                2 => recipe::encode::<u16>(
                    &words,
                    pattern,
                    format,
                    &mut ViewMut::from_raw_parts(device, start.cast(), len)?,
                ),
                4 => recipe::encode::<u32>(
                    &words,
                    pattern,
                    format,
                    &mut ViewMut::from_raw_parts(device, start.cast(), len)?,
                ),
                _ => recipe::encode::<u64>(
                    &words,
                    pattern,
                    format,
                    &mut ViewMut::from_raw_parts(device, start.cast(), len)?,
                ),
            }
        }?)
    }

    pub fn random<T: Sample>(self, len: usize, stream: u64) -> Result<DeviceVec<T>> {
        self.make(len, Recipe::new(Pattern::Uniform, stream, 0))
    }

    pub fn operands<O: Operation<T>, T: Numeric>(self, stream: u64) -> Result<DeviceVec<T>> {
        self.make(self.n, Recipe::new(O::OPERANDS, stream, 0))
    }

    pub fn run_keys<T: Numeric>(self) -> Result<DeviceVec<T>> {
        self.make(self.n, Recipe::new(Pattern::Runs, 1, self.number("run")?))
    }

    pub fn sort_keys<T: Numeric>(self) -> Result<DeviceVec<T>> {
        self.make(self.n, Recipe::named(self.word("keys")?)?)
    }

    /// The trial with its items rounded down to whole segments, and their length.
    pub fn in_even_segments(self) -> Result<(Self, usize)> {
        let length = self.number("length")?.min(self.n);
        Ok((Self { n: self.n / length * length, ..self }, length))
    }

    /// The trial with as many items as the segments cover, and those.
    pub fn in_segments(self) -> Result<(Self, Segments)> {
        let (device, form) = (&self.bench.device, self.word("segments")?);
        let offsets = match form {
            "even" => {
                let (trial, length) = self.in_even_segments()?;
                return Ok((trial, Segments::Checked(DeviceSegments::even(device, trial.n, length)?)));
            }
            "power-law" => {
                let offsets: Vec<u32> = data::power_law_offsets(self.n).map(|offset| offset as u32).collect();
                DeviceVec::from_slice(device, &offsets)?
            }
            _ => {
                let length = self.number("length")?.min(self.n);
                self.make(self.n / length + 1, Recipe::new(Pattern::Offsets, 1, length))?
            }
        };
        match form {
            "unchecked" => Ok((self, Segments::Unchecked(offsets))),
            _ => Ok((self, Segments::Checked(DeviceSegments::new(&offsets, self.n)?))),
        }
    }

    /// The median microseconds of `work`, and what its last run returned. Dropping a result is not timed.
    pub fn time<R>(self, clock: Clock, mut work: impl FnMut() -> devvec::Result<R>) -> Result<(f64, R)> {
        self.time_prepared(clock, &mut (), |()| Ok(()), |()| work())
    }

    fn time_prepared<State, R>(
        self,
        clock: Clock,
        state: &mut State,
        mut prepare: impl FnMut(&mut State) -> devvec::Result<()>,
        mut work: impl FnMut(&mut State) -> devvec::Result<R>,
    ) -> Result<(f64, R)> {
        let mut both = (state, None);
        let time = self.bench.timer.measure_prepared(
            clock,
            &mut both,
            |(state, result)| {
                *result = None;
                Ok(prepare(state)?)
            },
            |(state, result)| {
                *result = Some(work(state)?);
                Ok(())
            },
        )?;
        Ok((time, both.1.ok_or("the work never ran")?))
    }

    /// As [`Self::time`], for work that changes its items. They are restored before each run, which is not timed.
    pub fn time_in_place<T: Sample, R>(
        self,
        clock: Clock,
        items: &mut DeviceSlice<T>,
        work: impl FnMut(&mut &mut DeviceSlice<T>) -> devvec::Result<R>,
    ) -> Result<(f64, R)> {
        let input = items.try_clone()?;
        self.time_prepared(clock, &mut { items }, |items| items.copy_from(&input), work)
    }

    /// As [`Self::time_in_place`], for two columns.
    pub fn time_pairs_in_place<K: Sample, V: Sample, R>(
        self,
        clock: Clock,
        keys: &mut DeviceSlice<K>,
        values: &mut DeviceSlice<V>,
        mut work: impl FnMut(&mut DeviceSlice<K>, &mut DeviceSlice<V>) -> devvec::Result<R>,
    ) -> Result<(f64, R)> {
        let inputs = (keys.try_clone()?, values.try_clone()?);
        self.time_prepared(
            clock,
            &mut (keys, values),
            |(keys, values)| keys.copy_from(&inputs.0).and_then(|()| values.copy_from(&inputs.1)),
            |(keys, values)| work(keys, values),
        )
    }

    /// The checksum of items that are on the host.
    pub fn digest_values<T: Sample>(self, items: &[T]) -> Result<u64> {
        digest(&DeviceVec::from_slice(&self.bench.device, items)?)
    }
}

/// The checksum of the items' bits.
pub fn digest<T: Sample>(items: &DeviceSlice<T>) -> Result<u64> {
    let (device, start) = (items.device(), items.as_ptr());
    let len = items.len() * size_of::<T>() / T::FORMAT.bytes as usize;
    // SAFETY: a `Sample` is made of whole units, and the checksum waits for its result.
    Ok(unsafe {
        match T::FORMAT.bytes {
            1 => kernels::checksum::<u8>(&View::from_raw_parts(device, start.cast(), len)?),
            2 => kernels::checksum::<u16>(&View::from_raw_parts(device, start.cast(), len)?),
            4 => kernels::checksum::<u32>(&View::from_raw_parts(device, start.cast(), len)?),
            _ => kernels::checksum::<u64>(&View::from_raw_parts(device, start.cast(), len)?),
        }
    }?)
}

/// The checksum of the first `len` items of two columns.
pub fn digest_pairs<K: Sample, V: Sample>(keys: &DeviceSlice<K>, values: &DeviceSlice<V>, len: usize) -> Result<u64> {
    Ok(digest(&*keys.slice(..len)?)?.wrapping_add(digest(&*values.slice(..len)?)?.wrapping_mul(3)))
}
