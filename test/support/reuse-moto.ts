import { enableMotoReuse } from '../../sandbox/moto.ts';

enableMotoReuse();
