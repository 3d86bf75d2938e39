//! The methods of a map whose keys are numbers.

use std::mem::MaybeUninit;

use devvec_gpu::hash::option::OptionUnits;
use devvec_gpu::kernel::{Element, HashKey};

use super::map::{DeviceMap, DeviceSet};
use super::option::Options;
use super::shipped;
use super::table::{Entries, Table};
use crate::algorithms::group::words::{Words, with_word};
use crate::call::Outputs;
use crate::error::if_it_fits;
use crate::{DeviceSlice, DeviceVec, Index, Integer, Number, Result, Storable, op};

impl<K: Number, V: Storable> DeviceMap<K, V> {
    /// A map of these keys and values. A key that comes more than once keeps its last value, as in `HashMap::from_iter`.
    #[track_caller]
    pub fn from_pairs(keys: &DeviceSlice<K>, values: &DeviceSlice<V>) -> Result<Self> {
        let (mut map, _call) = (Self::new(keys.device()), keys.device().calling("DeviceMap::from_pairs"));
        map.insert_pairs(keys, values).map(|_| map)
    }

    /// Adds entries, and returns the number of new keys. A key that the map has, or that comes more than once, keeps its last value.
    /// The table grows as needed.
    #[track_caller]
    pub fn insert_pairs(&mut self, keys: &DeviceSlice<K>, values: &DeviceSlice<V>) -> Result<usize> {
        let (_call, before) = (self.changing("DeviceMap::insert_pairs")?, self.len());
        self.device().check_same(keys.device()).and(self.device().check_same(values.device()))?;
        keys.check_same_len(values)?;
        with_word!(K, W => {
            let words = Words::<W>::of(keys)?;
            let built = if self.capacity() == 0 { self.table_if_unique(&words, values)? } else { None };
            self.note_example(values)?;
            match built {
                Some(table) => self.table = table,
                None if size_of::<V>() == 0 => self.insert_distinct(&words.distinct()?, values)?,
                None if u32::try_from(words.len()).is_ok() => self.insert_last::<W, u32>(&words, values)?,
                None => self.insert_last::<W, u64>(&words, values)?,
            }
        });
        Ok(self.len() - before)
    }

    /// The value of each key, if the map has it.
    pub fn get_each(&self, keys: &DeviceSlice<K>) -> Result<DeviceVec<Option<V>>> {
        // SAFETY: an option is written for each key.
        unsafe { DeviceVec::written_by(self.device(), keys.len(), |output| self.get_each_into(keys, output)) }
    }

    /// [`Self::get_each`] into a slice as long as the keys.
    pub fn get_each_into(&self, keys: &DeviceSlice<K>, output: &mut DeviceSlice<Option<V>>) -> Result<()> {
        self.device().check_same(keys.device()).and(self.device().check_same(output.device()))?;
        keys.check_same_len(output)?;
        let Some(options) = self.example.map(Options::like) else {
            return keys.span.check_lendable().and_then(|()| output.fill(None));
        };
        with_word!(K, W => {
            let words = Words::<W>::of(keys)?;
            // SAFETY: the options are of the map's values, and the slots are its own.
            unsafe {
                match (options.units::<u32>(), options.units::<u64>()) {
                    (Some(units), _) => self.get_units(&words, units, output),
                    (_, Some(units)) => self.get_units(&words, units, output),
                    _ => {
                        let field = (self.table.layout.value, size_of::<V>());
                        self.table.fetch(&self.table.locate(&words)?, field, (&options.0, options.offset()), output)
                    }
                }
            }
        })
    }

    /// Whether the map has each key: a mask for [`DeviceSlice::filter_mask`].
    pub fn contains_each(&self, keys: &DeviceSlice<K>) -> Result<DeviceVec<bool>> {
        Outputs::collect(self.device(), |outputs| {
            // SAFETY: each unit makes slots of the map's size.
            with_word!(K, W => unsafe {
                let words = Words::<W>::of(keys)?;
                match self.table.layout.stride {
                    stride if stride == size_of::<W>() => shipped::contains::<W, ()>(&words, self.prepared_as(), outputs),
                    8 => shipped::contains::<W, u32>(&words, self.prepared_as(), outputs),
                    16 => shipped::contains::<W, u64>(&words, self.prepared_as(), outputs),
                    _ => shipped::are_slots(&*self.table.locate(&words)?, outputs),
                }
            })
        })
    }

    /// Removes the entries of these keys, and returns their number. This builds a new table, so remove many keys at once.
    #[track_caller]
    pub fn remove_each(&mut self, keys: &DeviceSlice<K>) -> Result<usize> {
        let (_call, before) = (self.changing("DeviceMap::remove_each")?, self.len());
        let dropped = with_word!(K, W => self.table.locate::<W>(&Words::of(keys)?))?;
        let kept = self.table.full_slots(Some(&dropped))?;
        if kept.len() < before {
            // SAFETY: they are some of the full slots.
            unsafe { self.table.rebuild(&kept, kept.len()) }?;
        }
        Ok(before - self.len())
    }

    /// A table of just these entries, if no key comes twice and there is memory to try.
    fn table_if_unique<W: Integer>(&self, words: &DeviceSlice<W>, values: &DeviceSlice<V>) -> Result<Option<Table>> {
        // SAFETY: the words are those of keys, with a value for each.
        let table = unsafe { self.table.of_unique(Entries { words: &words.bytes(), payloads: &values.bytes() }) };
        if_it_fits(table).map(Option::flatten)
    }

    /// Inserts the last value of each word. An `I` can hold any of their positions.
    fn insert_last<W: Integer, I: Index>(&mut self, words: &DeviceSlice<W>, values: &DeviceSlice<V>) -> Result<()> {
        let (words, last) =
            words.group_by(&DeviceVec::sequence(self.device(), words.len(), I::ZERO, I::ONE)?, op::Max)?;
        self.insert_distinct(&words, &values.gather(&last)?)
    }

    /// Inserts words that all differ. The values start with one for each.
    fn insert_distinct<W: Integer>(&mut self, words: &DeviceSlice<W>, values: &DeviceSlice<V>) -> Result<()> {
        let entries = Entries { words: &words.bytes(), payloads: &values.bytes() };
        // SAFETY: the entries have the map's types, and words that differ have slots that differ.
        while !unsafe { self.table.try_insert(entries, &self.table.locate(words)?) }? {}
        Ok(())
    }

    /// # Safety
    /// The units are those of an `Option<V>`.
    unsafe fn get_units<W: HashKey, U: Element>(
        &self,
        words: &DeviceSlice<W>,
        units: OptionUnits<U>,
        output: &mut DeviceSlice<Option<V>>,
    ) -> Result<()> {
        // SAFETY: a value is laid out as a unit, and a key's word as its tag. The kernel makes valid options.
        unsafe {
            let (map, mut output) = (self.prepared_as(), output.cast_mut::<[MaybeUninit<U>; 2]>());
            shipped::get(words, map, units, &mut Outputs::exact(&mut output))
        }
    }
}

impl<K: Number> DeviceSet<K> {
    /// A set of these keys, which may repeat.
    #[track_caller]
    pub fn from_keys(keys: &DeviceSlice<K>) -> Result<Self> {
        let (mut set, _call) = (Self::new(keys.device()), keys.device().calling("DeviceSet::from_keys"));
        set.insert_keys(keys).map(|_| set)
    }

    /// Adds keys, and returns the number of new ones.
    #[track_caller]
    pub fn insert_keys(&mut self, keys: &DeviceSlice<K>) -> Result<usize> {
        let _call = self.device().calling("DeviceSet::insert_keys");
        self.insert_pairs(keys, &DeviceVec::filled(keys.device(), keys.len(), ())?)
    }
}

/// A map from keys to their positions in a slice, which an `I` can hold.
impl<K: Number, I: Index> DeviceMap<K, I> {
    /// That of keys which all differ. It does not wait, so it is only for look-ups in the same scope.
    pub(in crate::algorithms) fn positions_of(keys: &DeviceSlice<K>) -> Result<Self> {
        let (mut map, device) = (Self::new(keys.device()), keys.device());
        let positions = DeviceVec::sequence(device, keys.len(), I::ZERO, I::ONE)?;
        // SAFETY: the words are those of keys, with a value for each. Keys that came twice would only have two slots.
        map.table = with_word!(K, W => unsafe {
            let words = Words::<W>::of(keys)?;
            map.table.with_entries(Entries { words: &words.bytes(), payloads: &positions.bytes() }, false)
        })?;
        Ok(map)
    }

    /// That of any keys, unless one comes twice or memory is short.
    pub(in crate::algorithms) fn positions_if_unique(keys: &DeviceSlice<K>) -> Result<Option<Self>> {
        let (mut map, positions) =
            (Self::new(keys.device()), DeviceVec::sequence(keys.device(), keys.len(), I::ZERO, I::ONE)?);
        let Some(table) = with_word!(K, W => map.table_if_unique::<W>(&Words::of(keys)?, &positions))? else {
            return Ok(None);
        };
        map.table = table;
        Ok(Some(map))
    }

    /// The position of each key, or the greatest `P`.
    pub(in crate::algorithms) fn positions<P: Integer>(&self, keys: &DeviceSlice<K>) -> Result<DeviceVec<P>> {
        Outputs::collect(self.device(), |outputs| {
            // SAFETY: a key's word is laid out as its tag.
            with_word!(K, W => unsafe {
                shipped::positions::<W, I, P>(&Words::of(keys)?, self.prepared_as(), outputs)
            })
        })
    }
}
