//! `SELECT shop, COUNT(*), SUM(quantity * price), MAX(price) GROUP BY shop`, over a table kept as columns.

mod kernels;

use std::collections::BTreeMap;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::Totals;

fn main() -> devvec::Result<()> {
    let rows = || 0..50_000;
    let shops: Vec<u32> = rows().map(|row| Random::new(1).integer_at(row, 0..40)).collect();
    let quantities: Vec<u8> = rows().map(|row| Random::new(2).integer_at(row, 1..10)).collect();
    let prices: Vec<u32> = rows().map(|row| Random::new(3).integer_at(row, 100..10_000)).collect();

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
