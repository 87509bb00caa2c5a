import type { Driver } from '../../core/ports/index.ts';
import { connect } from './connection.ts';
import { parameters } from './settings.ts';

/** The driver for `kafka:` and `kafkas:` URLs. Its client packages load on the first connect. */
export const kafka: Driver = { parameters, connect };
