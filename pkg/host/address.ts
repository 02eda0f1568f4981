import ipaddr from 'ipaddr.js';

/** Four decimal parts up to 255. A pass checks thousands of addresses, and ipaddr.js takes much longer for each. */
const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;

/** The one spelling of an IP address, so that leases, rules and interfaces compare as text. Undefined for anything else. */
export function canonicalAddress(text: string): string | undefined {
  if (IPV4.test(text)) return text;
  // ipaddr.js alone also accepts zones, overlong groups and octal parts, and it reads ::1.2.3.4 as ::ffff:1.2.3.4.
  const isIPv6 = ipaddr.IPv6.isValid(text) && URL.canParse(`http://[${text}]`);
  return isIPv6 ? new URL(`http://[${text}]`).hostname.slice(1, -1) : undefined;
}

/** Undefined for the addresses that mean "all of the host's". */
export function hostAddress(text: string | undefined): string | undefined {
  const address = canonicalAddress(text ?? '');
  return address === '0.0.0.0' || address === '::' ? undefined : address;
}

export function inSubnet(address: string, cidr: string): boolean {
  if (!ipaddr.isValidCIDR(cidr)) return false;
  const [parsed, subnet] = [ipaddr.parse(address), ipaddr.parseCIDR(cidr)];
  return parsed.kind() === subnet[0].kind() && parsed.match(subnet);
}
