package driver

// A Lent is the DBTX that [Conn.RunUserCode] gives the user's code. The method only marks it, so that occ
// can explain why that is no transaction to join.
type Lent interface{ LentByOcc() }
