import { BlockList, isIP } from 'node:net';
import inventory from './inventory.json' with { type: 'json' };

export function handler({ ip }: { ip: string }): object {
  if (!isIP(ip)) throw new Error(`${ip} is not an IP address.`);
  const network = inventory.networks.find(({ range }) => isInRange(range, ip));
  return { ip, ours: network !== undefined, ...network };
}

function isInRange(range: string, ip: string): boolean {
  const [address = '', prefixLength] = range.split('/');
  const blockList = new BlockList();
  blockList.addSubnet(address, Number(prefixLength));
  return blockList.check(ip);
}
