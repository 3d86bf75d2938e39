use devvec::kernel::*;

#[derive(Argument)]
pub struct Customers<'a> {
    pub key: Slice<'a, u32>,
    pub segment: Slice<'a, u8>,
}

#[derive(Argument)]
pub struct Orders<'a> {
    pub key: Slice<'a, u32>,
    pub customer: Slice<'a, u32>,
    pub date: Slice<'a, u32>,
}

/// Money is in cents, and rates in percent.
#[derive(Argument)]
pub struct LineItems<'a> {
    pub order: Slice<'a, u32>,
    pub ship_date: Slice<'a, u32>,
    pub price: Slice<'a, u32>,
    pub discount: Slice<'a, u8>,
}

/// In hundredths of a cent.
pub fn revenue(price: u32, discount: u8) -> u64 {
    u64::from(price) * u64::from(100u8.saturating_sub(discount))
}

#[pipeline]
pub fn customers_in(customers: Customers<'_>, wanted: u8) -> impl Collection<u32> {
    customers.key.zip(customers.segment).filter_map(move |(key, segment)| (segment == wanted).then_some(key)).collect()
}

/// The keys and the dates of these customers' orders from before a day.
#[pipeline]
pub fn orders_before(orders: Orders<'_>, day: u32, customers: SetView<u32>) -> impl Collections<u32, u32> {
    zip((orders.key, orders.customer, orders.date))
        .filter_map(move |(key, customer, date)| (date < day && customers.contains(customer)).then_some((key, date)))
        .unzip()
}

/// Adds the revenue of each item that ships after a day to its order, if that is open. The map has each open order's row, which
/// makes a second table for the groups needless.
#[pipeline]
pub fn add_unshipped(items: LineItems<'_>, day: u32, open: MapView<u32, u32>, revenues: Atomics<u64>) -> impl Action {
    items.order.zip(items.ship_date).enumerate().filter(move |&(_, (_, ship_date))| ship_date > day).for_each(
        move |(item, (order, _))| {
            // Few items are of open orders, so only their prices are read.
            if let Some(row) = open.get(order) {
                revenues.fetch_add(row as usize, revenue(items.price[item], items.discount[item]));
            }
        },
    )
}

#[pipeline]
pub fn report(
    rows: Slice<usize>,
    keys: Slice<u32>,
    revenues: Slice<u64>,
    dates: Slice<u32>,
) -> impl Collection<(u32, u64, u32)> {
    zip((keys, revenues, dates)).gather(rows).collect()
}
