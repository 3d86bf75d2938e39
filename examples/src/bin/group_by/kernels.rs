use devvec::kernel::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
pub struct Totals {
    pub sales: u64,
    pub revenue: u64,
    pub top_price: u32,
}

/// Each shop and its totals. `order` lists the rows so that those of one shop are together.
#[pipeline]
pub fn totals_by_shop(
    shops: Slice<u32>,
    quantities: Slice<u8>,
    prices: Slice<u32>,
    order: Slice<usize>,
) -> impl Collections<u32, Totals> {
    let rows = quantities.zip(prices).map(|(quantity, price)| Totals {
        sales: 1,
        revenue: u64::from(quantity) * u64::from(price),
        top_price: price,
    });
    shops.gather(order).reduce_by_key(rows.gather(order), |a, b| Totals {
        sales: a.sales + b.sales,
        revenue: a.revenue + b.revenue,
        top_price: a.top_price.max(b.top_price),
    })
}
