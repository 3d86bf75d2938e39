//! A query like TPC-H's third: two hash joins, a sum for each order and the top ten.

mod kernels;
mod query;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use devvec::Integer;
use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::{HostCustomers, HostLineItems, HostOrders};

const CUSTOMERS: usize = 1_500;
const ORDERS: usize = 15_000;
const ITEMS: usize = 60_000;
const SEGMENT: u8 = 1;
const DAY: u32 = 1168;

fn column<T: Integer>(stream: u64, len: usize, values: Range<T>) -> Vec<T> {
    (0..len).map(|row| Random::new(3).stream(stream).integer_at(row, values.clone())).collect()
}

fn main() -> devvec::Result<()> {
    let (customer_keys, segments) = (Vec::from_iter(0..CUSTOMERS as u32), column(0, CUSTOMERS, 0..5u8));
    let order_keys = Vec::from_iter((0..ORDERS as u32).map(|row| row / 8 * 32 + row % 8));
    let (buyers, dates) = (column(1, ORDERS, 0..CUSTOMERS as u32), column(2, ORDERS, 0..2406u32));
    let (order_rows, delays) = (column(3, ITEMS, 0..ORDERS), column(4, ITEMS, 1..122u32));
    let item_orders = Vec::from_iter(order_rows.iter().map(|&row| order_keys[row]));
    let ship_dates = Vec::from_iter(order_rows.iter().zip(delays).map(|(&row, delay)| dates[row] + delay));
    let (prices, discounts) = (column(5, ITEMS, 90_000..10_000_000u32), column(6, ITEMS, 0..11u8));

    let device = Device::auto()?;
    let (words, bytes) =
        (|column| DeviceVec::from_slice(&device, column), |column| DeviceVec::from_slice(&device, column));
    let (key, segment) = (words(&customer_keys)?, bytes(&segments)?);
    let customers = HostCustomers { key: &key, segment: &segment };
    let (key, customer, date) = (words(&order_keys)?, words(&buyers)?, words(&dates)?);
    let orders = HostOrders { key: &key, customer: &customer, date: &date };
    let (order, ship_date, price, discount) =
        (words(&item_orders)?, words(&ship_dates)?, words(&prices)?, bytes(&discounts)?);
    let items = HostLineItems { order: &order, ship_date: &ship_date, price: &price, discount: &discount };
    let top = query::shipping_priority((customers, orders, items), SEGMENT, DAY)?;
    println!("on {device}, the first (order, revenue, date) is {:?}", top[0]);

    let wanted: HashSet<u32> =
        (0..CUSTOMERS).filter(|&row| segments[row] == SEGMENT).map(|row| customer_keys[row]).collect();
    let mut revenues = HashMap::<usize, u64>::new();
    for (item, &row) in order_rows.iter().enumerate() {
        if ship_dates[item] > DAY && dates[row] < DAY && wanted.contains(&buyers[row]) {
            *revenues.entry(row).or_default() += kernels::revenue(prices[item], discounts[item]);
        }
    }
    let mut expected =
        Vec::from_iter(revenues.into_iter().map(|(row, revenue)| (order_keys[row], revenue, dates[row])));
    expected.sort_by_key(|&(_, revenue, _)| Reverse(revenue));
    assert_eq!(top, expected[..10]);
    Ok(())
}
