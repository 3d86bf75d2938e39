//! The margins of a table of sales by shop and by day, and the same table by day and by shop.

use devvec::kernel::Random;
use devvec::prelude::*;

const SHOPS: usize = 90;
const DAYS: usize = 365;

fn main() -> devvec::Result<()> {
    let sales = Vec::from_iter((0..SHOPS * DAYS).map(|cell| Random::new(1).integer_at(cell, 0..1000u32)));

    let device = Device::auto()?;
    let on_device = DeviceVec::from_slice(&device, &sales)?;
    let table = on_device.as_matrix(SHOPS, DAYS)?;
    let (by_shop, by_day) = (table.reduce_rows(0, op::Sum)?, table.reduce_columns(0, op::Sum)?);
    let best_in_december = table.slice(.., DAYS - 31..)?.reduce_rows(0, op::Max)?;
    let turned = table.transpose()?;
    println!("On {device}, the best shop is {:?} and the best day {:?}", by_shop.argmax()?, by_day.argmax()?);

    let shops = || sales.chunks(DAYS);
    let expected = Vec::from_iter((0..DAYS).flat_map(|day| shops().map(move |shop| shop[day])));
    assert_eq!(turned.to_vec()?, expected);
    assert_eq!(by_shop.to_vec()?, Vec::from_iter(shops().map(|shop| shop.iter().sum::<u32>())));
    assert_eq!(by_day.to_vec()?, Vec::from_iter(expected.chunks(SHOPS).map(|day| day.iter().sum::<u32>())));
    assert!(best_in_december.to_vec()?.iter().map(Some).eq(shops().map(|shop| shop[DAYS - 31..].iter().max())));
    Ok(())
}
