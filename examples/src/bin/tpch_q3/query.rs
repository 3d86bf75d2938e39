use devvec::prelude::*;

use super::kernels::{self, HostCustomers, HostLineItems, HostOrders};

/// The key, the revenue and the date of the ten orders of a market segment that had the most revenue still to ship on a day.
pub fn shipping_priority(
    (customers, orders, items): (HostCustomers, HostOrders, HostLineItems),
    segment: u8,
    day: u32,
) -> devvec::Result<Vec<(u32, u64, u32)>> {
    let device = customers.key.device();
    // Inside a scope no call waits only to learn whether an index was out of range.
    device.deferred(|| {
        let customers = DeviceSet::from_keys(&*kernels::customers_in(customers, segment)?)?;
        let (keys, dates) = kernels::orders_before(orders, day, &customers)?;
        let open = DeviceMap::from_pairs(&keys, &*DeviceVec::sequence(device, keys.len(), 0, 1)?)?;
        let mut revenues = DeviceVec::zeros(device, keys.len())?;
        kernels::add_unshipped(items, day, &open, &mut revenues)?;
        let (_, rows) = revenues.top_k_with_indices(10)?;
        kernels::report(&rows, &keys, &revenues, &dates)?.to_vec()
    })
}
