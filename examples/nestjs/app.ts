import { BadRequestException, Body, Controller, Get, Inject, Injectable, Module, Param, Post } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import pg from 'pg';
import type { Message, Producer } from 'redomq';
import { Listen, producerOf, redomqClient, RedomqHealthIndicator, RedomqModule } from 'redomq/nestjs';
import { postgres } from 'redomq/postgres';
import {
  balanceOf,
  charge,
  Checkout,
  openDatabase,
  type Order,
  order,
  orders,
  type Shop,
  type ShopTransaction,
} from '../injection/shop.ts';

@Module({ providers: [{ provide: pg.Pool, useFactory: openDatabase }], exports: [pg.Pool] })
class DatabaseModule {
  @Inject(pg.Pool) readonly pool!: pg.Pool;

  // By now the requests have ended, the listeners have drained and the client is closed.
  onApplicationShutdown() {
    return this.pool.end();
  }
}

@Injectable()
class Billing {
  @Listen(orders, { group: 'billing', inbox: true })
  async bill(message: Message<Order>, tx: ShopTransaction) {
    await charge(tx.db, message.body);
  }
}

@Controller()
class ShopController {
  @Inject(pg.Pool) readonly pool!: pg.Pool;
  @Inject(redomqClient) readonly mq!: Shop;
  readonly #checkout: Checkout;

  constructor(@Inject(producerOf(orders)) placed: Producer<Order>) {
    this.#checkout = new Checkout(placed);
  }

  @Post('orders')
  async place(@Body() body: unknown) {
    const { data } = order.safeParse(body);
    if (!data) throw new BadRequestException('Expected { id, customer, cents }.');
    return { isNew: await this.mq.transaction((tx) => this.#checkout.place(tx.db, data)) };
  }

  @Get('balances/:customer')
  balance(@Param('customer') customer: string) {
    return balanceOf(this.pool, customer);
  }
}

@Controller('health')
class HealthController {
  @Inject(HealthCheckService) readonly health!: HealthCheckService;
  @Inject(RedomqHealthIndicator) readonly redomq!: RedomqHealthIndicator;

  @Get()
  check() {
    return this.health.check([() => this.redomq.check()]);
  }
}

@Module({
  imports: [
    DatabaseModule,
    TerminusModule,
    RedomqModule.forRootAsync({
      imports: [DatabaseModule],
      inject: [pg.Pool],
      useFactory: (pool: pg.Pool) => ({ store: postgres(pool) }),
      producers: [orders],
    }),
  ],
  controllers: [ShopController, HealthController],
  providers: [Billing],
})
export class AppModule {}
