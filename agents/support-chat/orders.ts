export interface OrderKey {
  tenant: string;
  customerId: string;
  orderId: string;
}

const ORDERS = [
  { tenant: 'bookshop', customerId: 'c-100', orderId: '1001', state: 'shipped', totalUsd: 24 },
  { tenant: 'bookshop', customerId: 'c-200', orderId: '1002', state: 'packing', totalUsd: 61 },
  { tenant: 'bookshop', customerId: 'c-100', orderId: '1003', state: 'delivered', totalUsd: 12 },
  { tenant: 'bikeshop', customerId: 'c-100', orderId: '1001', state: 'delivered', totalUsd: 340 },
];

export function findOrder({ tenant, customerId, orderId }: OrderKey): {
  orderId: string;
  state: string;
  totalUsd: number;
} {
  const order = ORDERS.find(
    (candidate) => candidate.tenant === tenant && candidate.customerId === customerId && candidate.orderId === orderId,
  );
  // The name `ToolError` means that nothing was written. After any other error, the outcome of a write is unknown.
  if (!order) throw Object.assign(new Error(`This customer has no order ${orderId}.`), { name: 'ToolError' });
  return { orderId, state: order.state, totalUsd: order.totalUsd };
}
