/** How much the controller reads in one pass. */
export const SIZES = {
  /** Up to so many allocations are all read again after each change. */
  allocations: 1000,
  /** The same for service names, and for volumes. */
  names: 50,
  /** The first guess at how many allocations are new. */
  newest: 50,
  perPage: 2000,
  /** A round goes on in the next pass after so many pages, and so many names. */
  pagesAtOnce: 10,
  namesAtOnce: 2000,
  /** The time from one round to the next. A round reads again all that may have changed. */
  roundMs: 10 * 60_000,
};

export type Sizes = Readonly<typeof SIZES>;
