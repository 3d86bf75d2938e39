//! `SELECT shop, COUNT(*), SUM(quantity * price), MAX(price) GROUP BY shop`, over a table kept as columns.

mod kernels;

use std::collections::BTreeMap;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::Totals;

fn main() -> devvec::Result<()> {
    let column = |seed, end: u32| (0..50_000).map(move |row| Random::new(seed).uniform_at::<u32>(row) % end);
    let shops: Vec<u32> = column(1, 40).collect();
    let quantities: Vec<u8> = column(2, 9).map(|quantity| quantity as u8 + 1).collect();
    let prices: Vec<u32> = column(3, 10_000).collect();

    let device = Device::auto()?;
    let shop_column = DeviceVec::from_slice(&device, &shops)?;
    let quantity_column = DeviceVec::from_slice(&device, &quantities)?;
    let price_column = DeviceVec::from_slice(&device, &prices)?;
    let order = shop_column.argsort()?;
    let (keys, totals) = kernels::totals_by_shop(&shop_column, &quantity_column, &price_column, &order)?;
    let groups: Vec<_> = keys.to_vec()?.into_iter().zip(totals.to_vec()?).collect();
    println!("{} shops on {device}; the first is {:?}", groups.len(), groups[0]);

    let mut expected = BTreeMap::<u32, Totals>::new();
    for ((shop, quantity), price) in shops.into_iter().zip(quantities).zip(prices) {
        let totals = expected.entry(shop).or_default();
        totals.sales += 1;
        totals.revenue += u64::from(quantity) * u64::from(price);
        totals.top_price = totals.top_price.max(price);
    }
    assert_eq!(groups, Vec::from_iter(expected));
    Ok(())
}
