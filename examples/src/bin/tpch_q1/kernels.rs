use devvec::kernel::*;

/// The columns of `lineitem` that the query reads: 13 bytes for each row. Money is in cents, and rates in percent.
#[derive(Argument)]
pub struct LineItems<'a> {
    pub ship_date: Slice<'a, u32>,
    pub return_flag: Slice<'a, u8>,
    pub line_status: Slice<'a, u8>,
    pub quantity: Slice<'a, u8>,
    pub price: Slice<'a, u32>,
    pub discount: Slice<'a, u8>,
    pub tax: Slice<'a, u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
pub struct Totals {
    pub count: u64,
    pub quantity: u64,
    pub price: u64,
    pub discounted: u64,
    pub charge: u64,
    pub discount: u64,
}

impl Totals {
    pub fn of(quantity: u8, price: u32, discount: u8, tax: u8) -> Self {
        let discounted = u64::from(price) * u64::from(100u8.saturating_sub(discount));
        let charge = discounted * (100 + u64::from(tax));
        Self { count: 1, quantity: quantity.into(), price: price.into(), discounted, charge, discount: discount.into() }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            quantity: self.quantity + other.quantity,
            price: self.price + other.price,
            discounted: self.discounted + other.discounted,
            charge: self.charge + other.charge,
            discount: self.discount + other.discount,
        }
    }
}

/// The totals of the rows shipped by `last_date`, for each flag and each status.
#[pipeline]
pub fn pricing_summary(items: LineItems<'_>, last_date: u32, flags: u32, statuses: u32) -> impl Collection<Totals> {
    let LineItems { ship_date, return_flag, line_status, quantity, price, discount, tax } = items;
    zip((ship_date, return_flag, line_status, quantity, price, discount, tax))
        .filter(move |row| row.0 <= last_date)
        .map(move |(_, flag, status, quantity, price, discount, tax)| {
            (u32::from(flag) * statuses + u32::from(status), Totals::of(quantity, price, discount, tax))
        })
        .reduce_bins(flags as usize * statuses as usize, Totals::default(), Totals::plus)
}
