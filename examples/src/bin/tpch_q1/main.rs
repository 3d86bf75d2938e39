//! TPC-H's first query: a filter and six sums for each group, in one pass over seven columns.

mod kernels;

use devvec::Integer;
use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::{HostLineItems, Totals};

const ROWS: usize = 50_000;
const LAST_DATE: u32 = 2400;

fn column<T: Integer>(stream: u64, values: std::ops::Range<T>) -> Vec<T> {
    (0..ROWS).map(|row| Random::new(1).stream(stream).integer_at(row, values.clone())).collect()
}

fn main() -> devvec::Result<()> {
    let (dates, prices) = (column(0, 0..2500u32), column(1, 90_000..10_000_000u32));
    let (flags, statuses, quantities) = (column(2, 0..3u8), column(3, 0..2u8), column(4, 1..51u8));
    let (discounts, taxes) = (column(5, 0..11u8), column(6, 0..9u8));

    let device = Device::auto()?;
    let (words, bytes) =
        (|column| DeviceVec::from_slice(&device, column), |column| DeviceVec::from_slice(&device, column));
    let (ship_date, price, quantity) = (words(&dates)?, words(&prices)?, bytes(&quantities)?);
    let (return_flag, line_status) = (bytes(&flags)?, bytes(&statuses)?);
    let (discount, tax) = (bytes(&discounts)?, bytes(&taxes)?);

    // The flags and the statuses are dictionary codes, so the data says how many groups there are.
    let codes = |column: &DeviceSlice<u8>| column.max().map(|last| last.map_or(0, |last| u32::from(last) + 1));
    let (flag_count, status_count) = (codes(&return_flag)?, codes(&line_status)?);
    let items = HostLineItems {
        ship_date: &ship_date,
        return_flag: &return_flag,
        line_status: &line_status,
        quantity: &quantity,
        price: &price,
        discount: &discount,
        tax: &tax,
    };
    let groups = kernels::pricing_summary(items, LAST_DATE, flag_count, status_count)?.to_vec()?;
    println!("{} groups on {device}; the first is {:?}", groups.len(), groups[0]);

    let mut expected = [Totals::default(); 6];
    for row in (0..ROWS).filter(|&row| dates[row] <= LAST_DATE) {
        let group = &mut expected[usize::from(flags[row] * 2 + statuses[row])];
        *group = group.plus(Totals::of(quantities[row], prices[row], discounts[row], taxes[row]));
    }
    assert_eq!(groups, expected);
    Ok(())
}
