//! Where a program's results go.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use devvec_gpu::columns::{MAX_COLUMNS, Starts};

use crate::buffer::Buffer;
use crate::count::{Count, Length};
use crate::{Device, DeviceSlice, DeviceVec, Error, Number, Result, Storable};

/// New vectors whose length depends on the data may take this much before it is worth finding out how long they are.
const SPARE_BYTES: usize = 16 << 20;

/// The arrays of a program's results. `C` is a tuple of their item types.
#[repr(transparent)]
pub struct Outputs<'a, C> {
    arrays: Arrays,
    borrow: PhantomData<&'a mut C>,
}

struct Arrays {
    device: Device,
    kind: Kind,
    columns: Vec<Column>,
    may_repeat: bool,
    /// Whether a number of results that depends on the data is to stay on the device.
    leaves_count: bool,
    /// Where the arrays' length is, if it is on the device. Their own are then bounds.
    length: Option<Length>,
    /// The word that a kernel writes such a number to.
    word: Option<Buffer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Vectors that are allocated once the program asks.
    New,
    /// Slices that the results must fill.
    Exact,
    /// Slices that the results must fit.
    Front,
    /// Slices that the results are known to fit.
    Enough,
    /// One value on the host. Only a reduction takes this.
    Host,
}

/// One array of results.
pub struct Column {
    item: Layout,
    start: *mut u8,
    room: usize,
    len: usize,
    /// The memory of a new vector.
    buffer: Option<Buffer>,
}

impl Column {
    pub(super) fn new<T>(start: *mut T, room: usize) -> Self {
        Self { item: Layout::new::<T>(), start: start.cast(), room, len: 0, buffer: None }
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    fn of<T>(slice: &DeviceSlice<T>) -> Self {
        slice.device().scope().inspect(|scope| scope.note_use(slice.span.start.addr(), slice.span.len));
        Self::new(slice.span.start, slice.len())
    }

    fn reserve(&mut self, device: &Device, kind: Kind, len: usize) -> Result<()> {
        match kind {
            Kind::New => {
                (self.buffer, self.room) = (None, 0);
                (self.start, self.room) = (self.buffer.insert(Buffer::of(device, self.item, len)?).start(), len);
            }
            Kind::Front | Kind::Enough if len > self.room => {
                return Err(Error::OutputTooShort { needed: len, room: self.room });
            }
            Kind::Front | Kind::Enough => {}
            Kind::Exact | Kind::Host => Error::same_len(len, self.room)?,
        }
        self.len = len;
        Ok(())
    }

    /// # Safety
    /// The column is for `T`s.
    unsafe fn take_vec<T: Storable>(&mut self, device: &Device, length: &Option<Length>) -> DeviceVec<T> {
        match self.buffer.take() {
            Some(buffer) if self.room > 0 => {
                // SAFETY: the buffer was made for such items, and a program that succeeds has written `len` of them, or as many as
                // the length says.
                let mut vector = unsafe { DeviceVec::from_buffer(buffer, self.len, self.room) };
                vector.span.length = length.clone();
                vector
            }
            _ => DeviceVec::new(device),
        }
    }
}

/// A tuple of item types, each of which can have a new vector.
pub trait Vectors: Sized + 'static {
    /// The vector, or a tuple of them if there are several.
    type Vectors;

    const ITEMS: &'static [Layout];

    fn new_outputs(device: &Device) -> Outputs<'static, Self>;

    fn into_vectors(outputs: Outputs<Self>) -> Self::Vectors;
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        #[allow(unused_parens)]
        impl<$($type: Storable),+> Vectors for ($($type,)+) {
            type Vectors = ($(DeviceVec<$type>),+);
            const ITEMS: &'static [Layout] = &[$(Layout::new::<$type>()),+];

            fn new_outputs(device: &Device) -> Outputs<'static, Self> {
                Outputs::new(device, Kind::New, vec![$(Column::new(ptr::null_mut::<$type>(), 0)),+])
            }

            fn into_vectors(Outputs { mut arrays, .. }: Outputs<Self>) -> Self::Vectors {
                let length = arrays.take_length();
                // SAFETY: each column is for the type at its place in the tuple.
                unsafe { ($(arrays.columns[$index].take_vec::<$type>(&arrays.device, &length)),+) }
            }
        }
    )*};
}

devvec_gpu::with_tuples!(tuples);

/// One or two types of which all bits are valid.
pub trait Numbers: Vectors {}

impl<A: Number> Numbers for (A,) {}
impl<A: Number, B: Number> Numbers for (A, B) {}

impl<'a, T> Outputs<'a, (T,)> {
    /// A slice that the results must fill.
    pub(crate) fn exact(slice: &'a mut DeviceSlice<T>) -> Self {
        Self::new(slice.device(), Kind::Exact, vec![Column::of(slice)])
    }

    /// [`Self::exact`] for a pipeline that writes a slice over itself, whose length may be on the device.
    pub(crate) fn in_place(slice: &'a mut DeviceSlice<T>) -> Self {
        let Some(length) = slice.span.on_device().cloned() else { return Self::exact(slice) };
        let mut outputs = Self::new(slice.device(), Kind::Exact, vec![Column::new(slice.span.start, slice.span.len)]);
        outputs.arrays.length = Some(length);
        outputs
    }

    /// A slice that the results must fit.
    pub(crate) fn front(slice: &'a mut DeviceSlice<T>) -> Self {
        Self::new(slice.device(), Kind::Front, vec![Column::of(slice)])
    }

    /// [`Self::front`] where the caller has counted the results already.
    pub(crate) fn enough(slice: &'a mut DeviceSlice<T>) -> Self {
        Self::new(slice.device(), Kind::Enough, vec![Column::of(slice)])
    }

    /// These and `other`, which are of one kind, for a program with two results.
    pub(crate) fn and<U>(mut self, other: Outputs<'a, (U,)>) -> Result<Outputs<'a, (T, U)>> {
        self.device().check_same(other.device())?;
        self.arrays.columns.extend(other.arrays.columns);
        Ok(Outputs { arrays: self.arrays, borrow: PhantomData })
    }

    /// The host value that a reduction makes.
    pub(crate) fn value<E>(device: &Device, produce: impl FnOnce(&mut Self) -> Result<(), E>) -> Result<T, E> {
        let mut value = MaybeUninit::<T>::uninit();
        let mut outputs = Self::new(device, Kind::Host, vec![Column::new(value.as_mut_ptr(), 1)]);
        produce(&mut outputs)?;
        assert_eq!(outputs.len(), 1);
        // SAFETY: a program that succeeds has written what it reserved.
        Ok(unsafe { value.assume_init() })
    }
}

impl<A, B> Outputs<'_, (A, B)> {
    /// [`Self::reserve`] with a length for each of the two.
    pub(crate) fn reserve_each(&mut self, lens: [usize; 2]) -> Result<Starts<(A, B)>> {
        self.arrays.reserve(&lens).map(|()| self.starts())
    }

    /// [`Self::limit`] for each of the two.
    pub(crate) fn limit_each(&self, most: usize) -> [usize; 2] {
        [0, 1]
            .map(|side| if self.arrays.kind == Kind::Enough { self.arrays.columns[side].room.min(most) } else { most })
    }

    /// [`Self::truncate`] with a length for each of the two.
    pub(crate) fn truncate_each(&mut self, lens: [usize; 2]) {
        self.arrays.columns.iter_mut().zip(lens).for_each(|(column, len)| column.len = column.len.min(len));
    }
}

impl<'a, K: Number, V> Outputs<'a, (K, V)> {
    /// The same arrays, for a program that takes the bits of keys, and is told the size of the values at run time.
    ///
    /// # Safety
    /// For each key, the program writes the bytes of a valid `V`.
    pub(crate) unsafe fn as_bytes(&mut self) -> &mut Outputs<'a, (K::Bits, MaybeUninit<u8>)> {
        // SAFETY: the types are only a marker, and each column keeps its own layout.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }
}

impl Arrays {
    /// The length of new vectors that have been written, if it is on the device.
    fn take_length(&mut self) -> Option<Length> {
        let Some(word) = self.word.take() else { return self.length.take() };
        // SAFETY: the program that asked for the word has written it.
        let count = Count::new(unsafe { DeviceVec::from_buffer(word, 1, 1) }, self.columns[0].len);
        Some(Length { count: Arc::new(count), scale: 1 })
    }

    fn reserve(&mut self, lens: &[usize]) -> Result<()> {
        let mut columns = self.columns.iter_mut().zip(lens);
        columns.try_for_each(|(column, &len)| column.reserve(&self.device, self.kind, len))
    }
}

impl<'a, C> Outputs<'a, C> {
    fn new(device: &Device, kind: Kind, columns: Vec<Column>) -> Self {
        let (may_repeat, leaves_count, length, word) = Default::default();
        Self {
            arrays: Arrays { device: device.clone(), kind, columns, may_repeat, leaves_count, length, word },
            borrow: PhantomData,
        }
    }

    /// Slices that the results must fill, or only fit if `is_counted`.
    ///
    /// # Safety
    /// The columns are for the types of `C`, are on the device, and are borrowed for `'a`.
    pub(super) unsafe fn given(device: &Device, columns: Vec<Column>, is_counted: bool) -> Self {
        Self::new(device, if is_counted { Kind::Front } else { Kind::Exact }, columns)
    }

    /// The new vectors that `produce` fills.
    pub(crate) fn collect<E>(
        device: &Device,
        produce: impl FnOnce(&mut Outputs<C>) -> Result<(), E>,
    ) -> Result<C::Vectors, E>
    where
        C: Vectors,
    {
        let mut outputs = C::new_outputs(device);
        produce(&mut outputs).map(|()| C::into_vectors(outputs))
    }

    /// [`Self::collect`], where the number of results stays on the device.
    pub(crate) fn collect_on_device(
        device: &Device,
        produce: impl FnOnce(&mut Outputs<C>) -> Result<()>,
    ) -> Result<C::Vectors>
    where
        C: Vectors,
    {
        Self::collect(device, |outputs| {
            outputs.leave_count();
            produce(outputs)
        })
    }

    pub(super) fn leave_count(&mut self) {
        self.arrays.leaves_count = true;
    }

    pub(crate) fn leaves_count(&self) -> bool {
        self.arrays.leaves_count
    }

    /// Where up to `most` results go, and where the kernel is to write their number. `most` is not zero.
    pub(crate) fn reserve_uncounted(&mut self, most: usize) -> Result<(Starts<C>, *mut usize)> {
        let word = Buffer::new::<usize>(self.device(), 1)?;
        Ok((self.reserve(most)?, self.arrays.word.insert(word).start()))
    }

    /// Whether the arrays suit results of a length that is on the device, or with `None` of one that the host knows. New vectors
    /// take it on.
    pub(super) fn take_on(&mut self, length: Option<&Length>) -> bool {
        if self.is_new() {
            self.arrays.length = length.cloned();
        }
        self.arrays.length.as_ref() == length
    }

    /// Waits for the length of the caller's slices, if it is on the device.
    pub(super) fn learn_len(&mut self) -> Result<()> {
        if let Some(Length { count, scale }) = self.arrays.length.take() {
            let len = count.get()? * scale as usize;
            self.arrays.columns.iter_mut().for_each(|column| column.room = column.room.min(len));
        }
        Ok(())
    }

    /// The number of results that `produce` writes to the first array.
    pub(crate) fn count(mut self, produce: impl FnOnce(&mut Self) -> Result<()>) -> Result<usize> {
        produce(&mut self).map(|()| self.len())
    }

    /// The same arrays for items of other types of the same sizes, so that one kernel can serve both.
    ///
    /// # Safety
    /// What the program writes as `D` are valid items of `C`.
    pub(crate) unsafe fn cast<D: Vectors>(&mut self) -> &mut Outputs<'a, D> {
        let fits = |(own, other): (&Column, &Layout)| {
            own.item.size() == other.size() && own.start.addr().is_multiple_of(other.align())
        };
        assert!(self.arrays.columns.len() == D::ITEMS.len() && self.arrays.columns.iter().zip(D::ITEMS).all(fits));
        // SAFETY: the types are only a marker.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }

    /// The same arrays for other numbers of the same sizes, bit for bit.
    pub(crate) fn numbers<D: Numbers>(&mut self) -> &mut Outputs<'a, D>
    where
        C: Numbers,
    {
        // SAFETY: all bits are a valid number.
        unsafe { self.cast() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.arrays.device
    }

    /// Whether the program may run twice, to count its results first. Only a built-in may, since it has no user's closure.
    pub(crate) fn may_repeat(&self) -> bool {
        self.arrays.may_repeat
    }

    pub(super) fn set_may_repeat(&mut self, may_repeat: bool) {
        self.arrays.may_repeat = may_repeat;
    }

    /// Moves new vectors to memory for `room` results, and takes the first `kept` along. After an error they still have
    /// those, and at least the lesser of the two rooms.
    pub(crate) fn reallocate(&mut self, kept: usize, room: usize) -> Result<()> {
        assert!(self.is_new() && kept <= room.min(self.room()));
        let Arrays { device, columns, .. } = &mut self.arrays;
        for column in columns {
            let buffer = Buffer::of(device, column.item, room)?;
            if let bytes @ 1.. = kept * column.item.size() {
                // SAFETY: both buffers have room for so many items.
                unsafe { device.memory().copy(column.start, buffer.start(), bytes) }?;
            }
            (column.start, column.room, column.len) = (buffer.start(), room, room);
            column.buffer = Some(buffer);
        }
        Ok(())
    }

    /// Whether they are new vectors, which no input can overlap.
    pub(crate) fn is_new(&self) -> bool {
        self.arrays.kind == Kind::New
    }

    /// Whether the address that [`Self::reserve`] gives is the host's.
    pub(crate) fn is_on_host(&self) -> bool {
        self.arrays.kind == Kind::Host
    }

    /// The number of results in the first array.
    pub(crate) fn len(&self) -> usize {
        self.arrays.columns[0].len
    }

    /// The results that all the arrays have room for just now.
    pub(crate) fn room(&self) -> usize {
        self.arrays.columns.iter().map(|column| column.room).min().unwrap_or(0)
    }

    pub(crate) fn starts(&self) -> Starts<C> {
        let start = |index| self.arrays.columns.get(index).map_or(ptr::null_mut(), |column: &Column| column.start);
        Starts::new(std::array::from_fn(start))
    }

    /// Where `len` results go. The program must write them all, unless it fails or calls [`Self::truncate`].
    pub(crate) fn reserve(&mut self, len: usize) -> Result<Starts<C>> {
        self.arrays.reserve(&[len; MAX_COLUMNS]).map(|()| self.starts())
    }

    /// Whether to reserve `most` results and truncate later. If not, the program must find out how many there are.
    pub(crate) fn can_take(&self, most: usize) -> bool {
        match self.arrays.kind {
            Kind::New => {
                self.arrays.columns.iter().all(|column| most.saturating_mul(column.item.size()) <= SPARE_BYTES)
            }
            Kind::Enough => true,
            _ => most <= self.room(),
        }
    }

    /// What to reserve for at most `most` results, where [`Self::can_take`] holds.
    pub(crate) fn limit(&self, most: usize) -> usize {
        if self.arrays.kind == Kind::Enough { self.room().min(most) } else { most }
    }

    /// Says that only the first `len` of the reserved results were written.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.arrays.columns.iter_mut().for_each(|column| column.len = column.len.min(len));
    }
}
